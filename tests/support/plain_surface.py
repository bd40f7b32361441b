"""The surface figures worked out one word at a time, and captions to try them on."""

import json
import random
import unicodedata
import zlib
from collections import Counter
from math import log
from statistics import fmean

LEAD_INS = {"a", "an", "the", "this", "that", "these", "those", "in", "we", "can", "see", "image"}
LEAD_INS |= {"picture", "photo", "photograph", "illustration", "artwork", "scene", "shows"}
LEAD_INS |= {"showing", "depicts", "depicting", "features", "featuring", "presents", "displays"}
LEAD_INS |= {"displaying", "contains", "captures"}


def plain_units(text):
    text = unicodedata.normalize("NFKC", text).replace("\u2019", "'").replace("_", " ").lower()
    found, unit = [], ""
    for character, following in zip(text, text[1:] + " ", strict=False):
        is_mark = ord(character) < 0x10000 and unicodedata.category(character)[0] == "M"
        if character.isalnum() or (
            unit and (is_mark or (character == "'" and following.isalnum()))
        ):
            unit += character
        elif unit:
            found.append(unit)
            unit = ""
    return found + [unit] * bool(unit)


def grams(words, size):
    return [tuple(words[at : at + size]) for at in range(len(words) - size + 1)]


def bucket_shares(texts):
    pairs = (" ".join(pair) for words in texts for pair in grams(words, 2))
    counts = Counter(zlib.crc32(pair.encode()) % 2**18 for pair in pairs)
    return {bucket: count / counts.total() for bucket, count in counts.items()}


def plain_jsd(ours, theirs):
    total = 0
    for bucket in ours.keys() | theirs.keys():
        p, q = ours.get(bucket, 0), theirs.get(bucket, 0)
        total += sum(share * log(2 * share / (p + q)) for share in (p, q) if share)
    return total / 2


def plain_surface(keys, captions, prompts, budget=64, block=5000, most_blocks=50):
    rows = [
        (key, words) for key, c in zip(keys, captions, strict=True) if (words := plain_units(c))
    ]
    if not (n := len(rows)):
        return {"captions": 0}
    windows = [words[:budget] for _, words in rows]
    contents = [
        w[min(i for i, u in enumerate(w) if u not in LEAD_INS) :]
        for w in windows
        if set(w) - LEAD_INS
    ]
    trigrams = [gram for window in windows for gram in grams(window, 3)]
    openings = Counter(tuple(window[:3]) for window in windows)

    def top(texts):
        counts = Counter(tuple(words[:5]) for words in texts)
        return sum(count for _, count in counts.most_common(100)) / len(texts) if texts else None

    ranked = sorted(
        (zlib.crc32(key.encode()), key, " ".join(words[:budget])) for key, words in rows
    )
    sample = [text.split() for _, _, text in ranked[: block * most_blocks]]
    blocks = [
        bucket_shares(sample[at : at + block])
        for at in range(0, max(len(sample) - block, 0) + 1, block)
    ]
    pool = bucket_shares(map(plain_units, prompts))
    return {
        "captions": n,
        "mean_units": fmean(len(words) for _, words in rows),
        "eligibility": fmean(len(words) >= budget for _, words in rows),
        "prefix_mass_raw": top(windows),
        "prefix_mass_content": top(contents),
        "opening_collision": sum(c * (c - 1) for c in openings.values()) / (n * (n - 1))
        if n > 1
        else None,
        "distinct_3": len(set(trigrams)) / len(trigrams) if trigrams else None,
        "rep_4": fmean(len(set(grams(w, 4))) < len(grams(w, 4)) for w in windows),
        "jsd": fmean(plain_jsd(each, pool) for each in blocks) if all(blocks) else None,
        "support": fmean(sum(pool.get(b, 0) for b in each) for each in blocks)
        if all(blocks)
        else None,
    }


def varied_captions(count, seed=0, words=20, opening=""):
    """Captions of invented words, so unlike one another that they meet every target but JSD."""
    chance = random.Random(seed)
    syllables = [c + v for c in "bdfgklmnprstvz" for v in "aeiou"]
    vocabulary = ["".join(chance.choices(syllables, k=chance.randint(2, 6))) for _ in range(3000)]
    return [f"{opening}{' '.join(chance.choices(vocabulary, k=words))}." for _ in range(count)]


def numbered(count):
    return [f"{number:05d}" for number in range(count)]


def write_jsonl(path, captions, keys=None):
    rows = zip(keys or numbered(len(captions)), captions, strict=True)
    path.write_text("".join(json.dumps({"key": k, "caption": c}) + "\n" for k, c in rows))
    return path
