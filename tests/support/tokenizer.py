"""A small tokenizer file, for tests of --encoder that need no download."""

from tokenizers import Regex, Tokenizer, models, pre_tokenizers, processors


def save_tokenizer(folder):
    """One token for every four letters and for each mark, between a start and an end token."""
    tokenizer = Tokenizer(models.WordLevel({"?": 0, "<s>": 1, "</s>": 2}, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Split(Regex(r"\w{1,4}|\W"), "isolated")]
    )
    tokenizer.post_processor = processors.TemplateProcessing(
        "<s> $A </s>", special_tokens=[("<s>", 1), ("</s>", 2)]
    )
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder
