import pytest

from recap.text.endings import cut_back, end_at, ending_places, is_tag_list, sentences_of


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("A dog sits on a mat. The overall", "A dog sits on a mat."),
        ("A dog sits on a mat.", "A dog sits on a mat."),
        ("A tall, red barn in a field, with a black and wh", "A tall, red barn in a field."),
        ("In the background of the room, a tall", ""),
        ('A big sign reads "Stop." Next to', 'A big sign reads "Stop."'),
        ('A red sign on a pole reads "Stop. Go aw', "A red sign."),
        ("A St. Bernard lies in the sn", "A St. Bernard lies."),
        ("1girl, solo, smile, blue_ha", "1girl, solo, smile"),
        ("一只猫坐在垫子上。背景是", "一只猫坐在垫子上。"),
    ],
)
def test_cut_back(text, kept):
    assert cut_back(text) == kept


def test_every_ending_place_stands_alone():
    text = "A black and white cat on a sofa, wearing a red collar. Behind it, a lamp glows."
    assert [end_at(text, place) for place in ending_places(text)] == [
        "A black and white cat.",
        "A black and white cat on a sofa.",
        "A black and white cat on a sofa, wearing a red collar.",
        text,
    ]


def test_sentences_keep_quotations_and_abbreviations_whole():
    text = 'Mr. Lee holds "Go. Now." It is 3.5 m from the U.S. flag'
    assert sentences_of(text) == ['Mr. Lee holds "Go. Now."', "It is 3.5 m from the U.S. flag"]


def test_tag_lists():
    assert is_tag_list("tk, 1girl, looking at viewer, blue_hair")
    assert not is_tag_list("A tall, thin, old man walks down a long road in the rain.")
