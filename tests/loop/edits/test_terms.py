import pytest

from recap.loop.edits.terms import find_mentions, remove_term, replace_words


@pytest.mark.parametrize(
    ("caption", "term", "mention", "without"),
    [
        ("A blue-haired girl sits.", "blue hair", "blue-haired", "A girl sits."),
        ("An old blue haired woman.", "blue hair", "blue haired", "An old woman."),
        ("A blue-eyed cat.", "blue eyes", "blue-eyed", "A cat."),
        ("A girl smiles. Her hair is blue.", "blue hair", "hair is blue", "A girl smiles."),
        ("Her hair is long and blue.", "blue_hair", "hair is long and blue", "Her hair is long."),
        ("A girl with blue curly hair.", "blue hair", "blue curly hair", "A girl."),
        ("She has blue hair and wears a hat.", "blue hair", "blue hair", "She wears a hat."),
        ("A girl with blue\nhair on a\nbench.", "blue hair", "blue\nhair", "A girl on a\nbench."),
        ('{"hat": "A girl in a hat."}', "hat", "hat", '{"hat": "A girl."}'),
        ("Two men in hats walk.", "hat", "hats", "Two men walk."),
        ("A dog on a rug, soft lighting.", "soft lighting", "soft lighting", "A dog on a rug."),
        ("A man wearing a tie on a pier.", "wearing a tie", "wearing a tie", "A man on a pier."),
        ("An orange cat.", "orange", "orange", "A cat."),
        ("A red and white bus.", "red", "red", "A white bus."),
        ("A fox, watercolor style.", "watercolor", "watercolor", "A fox."),
        ("A cat against a white background.", "white background", "white background", "A cat."),
        ("tk, 1girl, Blue_Eyes, solo", "blue eyes", "Blue_Eyes", "tk, 1girl, solo"),
        ("tk, 1girl, :d, solo", ":d", ":d", "tk, 1girl, solo"),
        ("tk, ^_^, solo", "^_^", "^_^", "tk, solo"),
        ("tk, 猫, 犬", "猫", "猫", "tk, 犬"),
        (r"tk, banner \(object\), solo", "banner (object)", r"banner \(object\)", "tk, solo"),
        ("tk, banner_(object)", r"banner \(object\)", "banner_(object)", "tk"),
        ("A girl whose hair is blue sits.", "blue hair", "hair is blue", None),
        ("Her blue hair is tied with a ribbon.", "blue hair", "blue hair", None),
    ],
)
def test_a_term_is_found_in_its_other_wordings_and_removed(caption, term, mention, without):
    assert [caption[start:end] for start, end in find_mentions(caption, term)] == [mention]
    assert remove_term(caption, term) == (without or caption)


@pytest.mark.parametrize(
    ("caption", "term"),
    [
        ('A sign reads "blue eyes".', "blue eyes"),
        ("A catalog.", "cat"),
        ("A man in a hat shop.", "hat"),
        ("A girl in a blue dress with red hair.", "blue hair"),
        ("A man with glasses.", "glass"),
    ],
)
def test_what_is_no_mention(caption, term):
    assert find_mentions(caption, term) == []
    assert remove_term(caption, term) == caption


def test_a_kept_term_outranks_a_dropped_one():
    assert remove_term("sks dog, dog, park", "dog", keep=["sks dog"]) == "sks dog, park"


@pytest.mark.parametrize(
    ("caption", "old", "new", "replaced"),
    [
        ("A cat, a CAT. Cat in a catalog.", "cat", "owl", "An owl, an owl. Owl in a catalog."),
        ("An apple, an apple's stem", "apple", "unicorn", "A unicorn, a unicorn's stem"),
        ("a red island", "red", "uninhabited", "an uninhabited island"),
        ("1girl, blue_hair, solo", "blue hair", "red hair", "1girl, red_hair, solo"),
        ("a dog and the old dog", "dog", "old dog", "an old dog and the old dog"),
        ('a cat by a sign "cat"', "cat", "eel", 'an eel by a sign "cat"'),
        ("a tk girl", "tk", "TK", "a TK girl"),
        ("vitamin A pills", "pills", "oil", "vitamin A oil"),
        ("a <sks> cat", "<sks>", r"\1", r"a \1 cat"),
        (r"saber \(fate\), solo", "saber (fate)", "rin (fate)", r"rin \(fate\), solo"),
        ('{"cat": "a cat"}', "cat", '6" owl', '{"cat": "a 6\\" owl"}'),
        ("A red apple.", "red", "", "An apple."),
    ],
)
def test_replace_words(caption, old, new, replaced):
    assert replace_words(caption, old, new) == replaced
