"""Rebuild audit/claims/words/nouns.txt, the claim parser's noun classes, from WordNet 3.0.

python scripts/build_noun_classes.py WORDNET_DICT_FOLDER
"""

import argparse
import textwrap
from collections import defaultdict
from itertools import takewhile
from pathlib import Path

OUT = Path(__file__).parent.parent / "audit" / "claims" / "words" / "nouns.txt"
# WordNet's lexicographer files that hold things one can see, by number.
VISIBLE = {5: "animal", 6: "thing", 8: "body", 13: "thing", 17: "thing", 18: "person"}
VISIBLE |= {20: "thing", 27: "stuff"}
SENSES_READ = 3  # a caption uses the visible sense of "racket", though the noise is commoner


def noun_class(lexicographer_files: list[int]) -> str:
    first, *others = lexicographer_files[:SENSES_READ]
    if first in VISIBLE:
        return VISIBLE[first]
    # Nearly any word has a late sense that names a person, so only things count here.
    return "thing" if any(VISIBLE.get(other) == "thing" for other in others) else "abstract"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wordnet", type=Path)
    folder = parser.parse_args().wordnet
    data = (folder / "data.noun").read_text(encoding="ascii").splitlines()
    licence = [line.strip().partition(" ")[2] for line in takewhile(lambda x: x[0] == " ", data)]
    synsets = {fields[0]: fields for fields in map(str.split, data[len(licence) :])}

    classes = defaultdict(list)
    for line in (folder / "index.noun").read_text(encoding="ascii").splitlines()[len(licence) :]:
        word, _, sense_count, *rest = line.split()
        senses = [synsets[offset] for offset in rest[-int(sense_count) :]]
        common = [sense for sense in senses if word in sense[4 : 4 + 2 * int(sense[3], 16)]]
        if common and word.isalpha() and len(word) > 2:  # names are capitalised in their synsets
            classes[noun_class([int(sense[1]) for sense in common])].append(word)

    lines = ["# Written by scripts/build_noun_classes.py from WordNet 3.0, under this licence:"]
    lines += [f"# {line}".rstrip() for line in licence]
    for name, words in sorted(classes.items()):
        lines += ["", f"[{name}]", *textwrap.wrap(" ".join(words), 100)]
    OUT.write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
