"""The gallery: each caption beside its image, with its claims marked and its repairs shown."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from markupsafe import Markup

from recap.audit.gallery import Card, Gallery, fused_label
from recap.audit.reports.html.markup import Content, tag
from recap.text.diffs import word_diff

MOST_BYTES = 8_000_000
_SIGNS = {"rejected": "✗", "uncertain": "?", "supported": "✓"}
_DIFF_TAGS = {"removed": "del", "added": "ins"}
_SEEING = re.compile(r"(the judge (?:does not see|also sees|is unsure of) )(.+)")
_MOST_INSERTIONS = 5
_STRIP = 24  # images for each side of a fused term


def gallery_section(gallery: Gallery, total: int) -> tuple[Content, list[Card]]:
    """With the cards that there was room for."""
    cards: list[Card] = []
    drawn, size = [], 0
    for card in gallery.cards:
        html = _card(card, len(cards))
        if (size := size + len(html.encode())) > MOST_BYTES:
            break
        cards.append(card)
        drawn.append(html)
    about = f"All {total:,} captions, worst first."
    if len(cards) < total:
        among = f"a sample of {gallery.seen:,} of the " * (gallery.seen < total)
        about = f"The worst {len(cards):,} of {among}{total:,} captions."
    counts = Counter(label for card in cards for label in _labels(card))
    options = [tag("option", f"{name} ({n:,})", value=name) for name, n in counts.most_common()]
    every = tag("option", "any finding, or none", value="")
    controls = [
        tag("label", "Finding ", tag("select", every, options, id="finding")),
        tag("label", "Search ", tag("input", type="search", id="search", autocomplete="off")),
        tag("output", f"{len(cards):,} shown", id="count", aria_live="polite"),
    ]
    key = None
    if any(card.marks for card in cards):
        samples = [(_marked(standing, standing), " ") for standing in reversed(_SIGNS)]
        key = tag("p", "Claims in the window: ", samples, class_="dim")
    cards_html = tag("div", drawn, id="cards")
    return [tag("p", about), key, tag("div", controls, class_="controls"), cards_html], cards


def fused_section(terms: Mapping[str, Mapping[str, Any] | None], cards: Sequence[Card]) -> Content:
    """Each term with what a judge found of it, if one looked."""
    places = {card.key: place for place, card in enumerate(cards)}
    parts: list[Content] = []
    for term, found in terms.items():
        if found and found["images"]:
            said = f"A judge sees it in {found['showing']:,} of {found['images']:,} images."
            sides = {"Show it": found["shown_in"], "Do not show it": found["lacking"]}
            sides["The judge is unsure"] = found["unsure_of"]
        else:
            said = "No judge has looked. Does every image on the first row really show it?"
            naming = [card.key for card in cards if fused_label(term) in card.findings]
            sides = {"Captions name it": naming, "Do not": sorted(places.keys() - naming)}
        parts += [tag("h3", tag("code", term)), tag("p", said, class_="dim")]
        for title, keys in sides.items():
            if keys or "unsure" not in title:
                shown = [places[key] for key in keys if key in places][:_STRIP]
                more = f", {len(shown)} here" * (len(shown) < len(keys))
                parts.append(tag("h4", f"{title} ({len(keys):,}{more})"))
                parts.append(tag("div", (_link(cards[at], at) for at in shown), class_="strip"))
    return parts


def _link(card: Card, place: int) -> Markup:
    """The script copies the card's thumbnail, so that the file holds each only once."""
    content = tag("img", alt=card.key, data_card=place) if card.thumbnail else card.key
    return tag("a", content, href=f"#card-{place}", title=card.key)


def _labels(card: Card) -> list[str]:
    return [*card.findings, *card.repairs]


def _card(card: Card, place: int) -> Markup:
    picture = None
    if card.thumbnail:
        picture = tag("img", src=f"data:image/jpeg;base64,{card.thumbnail}", alt=card.key)
    chips = [
        tag("li", name, class_="bad" if name in card.findings else None) for name in _labels(card)
    ]
    text: list[Content] = [
        tag("h3", card.key),
        tag("ul", chips, class_="chips") if chips else None,
        tag("p", _caption(card), class_="caption", dir="auto"),
    ]
    for standing in ("rejected", "uncertain"):
        if phrases := [mark.phrase for mark in card.marks if mark.standing == standing]:
            text.append(
                tag("p", f"{_SIGNS[standing]} {standing}: {'; '.join(phrases)}", class_="dim")
            )
    if card.reasons:
        why = tag("summary", f"Changed: {_listed(card.reasons)}")
        text.append(tag("details", why, tag("p", _difference(card), dir="auto"), open=""))
    return tag("article", picture, tag("div", text), id=f"card-{place}")


def _listed(reasons: Sequence[str]) -> str:
    """ "the judge does not see a cup, a fork", and not once for each."""
    by_verb: dict[str, list[str]] = {}
    for reason in reasons:
        found = _SEEING.match(reason)
        by_verb.setdefault(found[1] if found else reason, []).append(found[2] if found else "")
    return "; ".join(verb + ", ".join(things) for verb, things in by_verb.items())


def _difference(card: Card) -> Content:
    """A caption that was written anew has too little in common with the old one for a diff."""
    pieces = word_diff(card.before or "", card.caption)
    if card.before and sum(kind == "added" for kind, _ in pieces) > _MOST_INSERTIONS:
        return "Was: ", tag("del", card.before, class_="whole")
    return [tag(_DIFF_TAGS[kind], text) if kind in _DIFF_TAGS else text for kind, text in pieces]


def _caption(card: Card) -> Iterator[Content]:
    """Claims overlap, so each character goes by the shortest one that covers it."""
    owners: list[int | None] = [None] * len(card.caption)
    by_length = sorted(enumerate(card.marks), key=lambda pair: pair[1].start - pair[1].end)
    for number, mark in by_length:
        covered = slice(mark.start, mark.end)
        owners[covered] = [number] * len(owners[covered])
    start = 0
    for owner, run in groupby(owners):
        piece = card.caption[start : (start := start + len(list(run)))]
        if owner is None or not piece.strip():
            yield piece
        else:
            mark = card.marks[owner]
            lead, word = piece[: len(piece) - len(piece.lstrip())], piece.strip()
            yield lead, _marked(word, mark.standing, mark.phrase), piece[len(lead) + len(word) :]


def _marked(text: str, standing: str, phrase: str = "") -> Markup:
    return tag("mark", text, class_=standing, title=f"{standing}: {phrase}" if phrase else None)
