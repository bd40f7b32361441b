"""Write configs/detector_words.toml, the words for each class of the detector, from WordNet 3.0.

    python scripts/build_detector_words.py /usr/share/wordnet    # Debian's wordnet-base

A word is a kind of a class if most of its uses as a noun lie under that class's synset.
"""

import argparse
import json
from collections import Counter, defaultdict
from pathlib import Path

# COCO's classes. After a colon: the WordNet sense whose synonyms and hyponyms belong to it.
CLASSES = """
person:person#1; bicycle:bicycle#1; car:car#1; motorcycle:motorcycle#1; airplane:airplane#1;
bus:bus#1; train:train#1; truck:truck#1; boat:boat#1; traffic light:traffic_light#1;
fire hydrant:fire_hydrant#1; stop sign; parking meter; bench:bench#1; bird:bird#1; cat:cat#1;
dog:dog#1; horse:horse#1; sheep:sheep#1; cow:cattle#1; elephant:elephant#1; bear:bear#1;
zebra:zebra#1; giraffe:giraffe#1; backpack:backpack#1; umbrella:umbrella#1; handbag:handbag#1;
tie:necktie#1; suitcase:suitcase#1; frisbee; skis:ski#1; snowboard; sports ball:ball#1; kite;
baseball bat; baseball glove; skateboard; surfboard; tennis racket:tennis_racket#1;
bottle:bottle#1; wine glass:wineglass#1; cup:cup#1; fork; knife:knife#1; spoon:spoon#1; bowl;
banana; apple; sandwich:sandwich#1; orange; broccoli; carrot; hot dog:hotdog#2; pizza;
donut:doughnut#2; cake; chair:chair#1; couch:sofa#1; potted plant:houseplant#1; bed:bed#1;
dining table:table#2; toilet; tv:television#3; laptop; mouse; remote:remote_control#1; keyboard;
cell phone:cellphone#1; microwave; oven; toaster; sink; refrigerator:refrigerator#1; book;
clock:clock#1; vase; scissors; teddy bear; hair drier:hair_dryer#1; toothbrush
"""
NO_KINDS = {"dining table", "sports ball", "bench", "bed"}  # WordNet's are far wider than COCO's
CLIPPED = {"airplane": "plane", "cell phone": "phone", "fire hydrant": "hydrant"}
# Plain enough in a caption, though WordNet gives them other senses or has hardly seen them used.
EVERYDAY = {
    "person": "man guy adult teenager toddler pedestrian spectator chef cyclist biker surfer "
    "skateboarder snowboarder",
    "dog": "puppy",
    "cat": "kitten",
    "airplane": "jet",
    "tennis racket": "racket racquet",
    "cup": "mug",
    "handbag": "purse",
}
SHARE_OF_USES = 0.6
WELL_ATTESTED = 8  # uses in WordNet's tagged texts
VISIBLE = {"05", "06", "13", "18", "20"}  # the files of animals, artifacts, food, people and plants
HEADER = """\
# Written by scripts/build_detector_words.py from WordNet 3.0.
# WordNet 3.0 Copyright 2006 by Princeton University. All rights reserved. Used under its licence:
# https://wordnet.princeton.edu/license-and-commercial-use
# `names` mean the whole class; `kinds` mean a part of it; `lookalikes` may be something else.
"""


class Nouns:
    def __init__(self, folder: Path) -> None:
        self.senses: dict[str, list[str]] = {}
        self.words: dict[str, list[str]] = {}
        self.hyponyms: dict[str, list[str]] = defaultdict(list)
        self.visible: set[str] = set()
        self.uses: Counter[tuple[str, int]] = Counter()
        for fields in _records(folder / "index.noun"):
            self.senses[fields[0]] = fields[-int(fields[2]) :]
        for fields in _records(folder / "data.noun"):
            if fields[1] in VISIBLE:
                self.visible.add(fields[0])
            slang = ";u" in fields
            self.words[fields[0]] = [] if slang else fields[4 : 4 + 2 * int(fields[3], 16) : 2]
            self.hyponyms[fields[0]] = [fields[i + 1] for i, f in enumerate(fields) if f == "~"]
        for key, sense, count in _records(folder / "cntlist.rev"):
            if "%1" in key:
                self.uses[key.partition("%")[0], int(sense)] = int(count)

    def synset(self, sense: str) -> str:
        word, number = sense.split("#")
        return self.senses[word][int(number) - 1]

    def under(self, synset: str) -> set[str]:
        return {synset}.union(*map(self.under, self.hyponyms[synset]))

    def meaning_mostly(self, synsets: set[str], candidates: set[str]) -> set[str]:
        """The common nouns of the `candidates` synsets whose uses lie mostly in `synsets`."""
        words = {word for synset in candidates for word in self.words[synset] if word.islower()}
        return {word for word in words if self._means(word, synsets)}

    def count(self, word: str) -> int:
        return sum(self.uses[word, rank + 1] for rank in range(len(self.senses[word])))

    def _means(self, word: str, synsets: set[str]) -> bool:
        ranks = {synset: rank for rank, synset in enumerate(self.senses[word], start=1)}
        for rival in self.visible.intersection(ranks) - synsets:  # a "pitcher" may hold water
            if self.uses[word, ranks[rival]] or self.count(word) < WELL_ATTESTED:
                return False
        weights = {synset: self.uses[word, rank] + 1 / rank for synset, rank in ranks.items()}
        inside = sum(weight for synset, weight in weights.items() if synset in synsets)
        return inside / sum(weights.values()) >= SHARE_OF_USES


def _records(path: Path) -> list[list[str]]:
    lines = path.read_text(encoding="ascii").splitlines()
    return [line.partition("|")[0].split() for line in lines if not line.startswith(" ")]


def class_words(nouns: Nouns, label: str, sense: str) -> tuple[set[str], set[str]]:
    if not sense:
        return {label}, set()
    top = nouns.synset(sense)
    below = nouns.under(top)
    names = {label, CLIPPED.get(label, label), sense.partition("#")[0]}
    names |= nouns.meaning_mostly(below, {top})
    kinds = set() if label in NO_KINDS else nouns.meaning_mostly(below, below) - names
    if label == "person":  # of its thousands of kinds, the common ones and those seen at sport
        sporty = nouns.under(nouns.synset("athlete#1"))
        kinds = {word for word in kinds if nouns.count(word) >= WELL_ATTESTED}
        kinds |= nouns.meaning_mostly(below, sporty)
    kinds.update(EVERYDAY.get(label, "").split())
    return {name.replace("_", " ") for name in names}, {word for word in kinds if word.isalpha()}


def lookalikes(nouns: Nouns, sense: str, words: set[str]) -> list[str]:
    """Compounds that end in a word of the class and lie outside it: a "record player"."""
    if not sense:
        return []
    inside = nouns.under(nouns.synset(sense))
    return sorted(
        word.replace("_", " ")
        for word, senses in nouns.senses.items()
        if word.count("_") == 1
        and word.replace("_", "").isalpha()
        and not word.startswith("genus_")
        and word.partition("_")[2] in words
        and nouns.visible.intersection(senses)
        and not inside.intersection(senses)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wordnet", type=Path, help="the folder that holds data.noun")
    nouns = Nouns(parser.parse_args().wordnet)
    tables = [HEADER]
    for entry in CLASSES.split(";"):
        label, _, sense = entry.strip().partition(":")
        names, kinds = class_words(nouns, label, sense)
        tables.append(
            f'["{label}"]\nnames = {json.dumps(sorted(names))}\n'
            f'kinds = "{" ".join(sorted(kinds))}"\n'
            f'lookalikes = "{", ".join(lookalikes(nouns, sense, names | kinds))}"\n'
        )
    target = Path(__file__).parent.parent / "configs" / "detector_words.toml"
    target.write_text("\n".join(tables), encoding="utf-8")


if __name__ == "__main__":
    main()
