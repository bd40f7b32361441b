"""The LoRA section of a report: the things to fix in order, then the evidence."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from recap.audit.lora.findings import counted, option, some
from recap.audit.lora.words import parts, words
from recap.audit.reports.blocks import (
    Block,
    Grid,
    Heading,
    Items,
    Paragraph,
    Span,
    Style,
    Text,
    dim,
)
from recap.audit.wording import set_letter
from recap.settings.base import flag
from recap.settings.lora import LoraSettings

Report = Mapping[str, Any]

_STYLES: dict[str, Style] = {"CRITICAL": "bad", "WARNING": "warn"}
_MARKS = {"CRITICAL": "!", "WARNING": "*"}
_SUMMARY_ROWS = 4
_CAUSES: list[Text] = [
    [
        Span("Some of those images do not show it.", "strong"),
        " The captions are wrong: take the term out there, or name what the image does show.",
    ],
    [
        Span("Every image shows it.", "strong"),
        " Deleting the word changes nothing, since the model learns it from the pixels. Add images "
        "without it or, if it is part of the subject, declare it with --fuse.",
    ],
]


def lora_summary(report: Report, settings: LoraSettings) -> list[Block]:
    """Give a line on the set, then the gravest findings and the top of the term table."""
    fused = [row for row in report["df"]["primary"] if row["severity"] in _STYLES]
    few = replace(settings, list_files=3, max_rows=_SUMMARY_ROWS)
    return [
        Paragraph(_about(report)),
        *remembered_blocks(report["meta"]["remembered"]),
        *_to_fix(report, fused, few, most=3),
        *(_term_table(report, few, notes=False) if fused else ()),
    ]


def lora_blocks(report: Report, settings: LoraSettings) -> list[Block]:
    """Lay out every LoRA check."""
    fused = [row for row in report["df"]["primary"] if row["severity"] in _STYLES]
    return [
        Paragraph(_about(report)),
        *remembered_blocks(report["meta"]["remembered"]),
        *_to_fix(report, fused, settings),
        *_fused_terms(report, fused, settings),
        *_term_table(report, settings),
        *_notes(report, settings),
    ]


def lora_comparison_blocks(reports: Sequence[Report], settings: LoraSettings) -> list[Block]:
    labels = list(map(set_letter, range(len(reports))))
    columns = range(1, len(reports) + 1)
    figures = [_compared_figures(report) for report in reports]
    rows: list[list[Text]] = [[name, *(each[name] for each in figures)] for name in figures[0]]
    blocks: list[Block] = [Heading("LoRA checks"), Grid(["", *labels], rows, columns)]
    if terms := _compared_terms(reports):
        blocks += [
            Heading("Common terms"),
            Grid(["term", *labels], terms[: settings.max_rows], columns),
            *_left_out(len(terms) - settings.max_rows, "term", "--max-rows"),
            dim("! CRITICAL, * WARNING, - under the INFO threshold."),
        ]
    failing: list[Text] = [
        f"{label}: {'; '.join(_critical_messages(report))}."
        for label, report in zip(labels, reports, strict=True)
        if report["summary"]["critical"]
    ]
    blocks += [Heading("CRITICAL findings"), Items(failing)] if failing else []
    return [*blocks, dim("Fewer findings mean more varied captions, not always a better LoRA.")]


def remembered_blocks(remembered: Mapping[str, Sequence[str]]) -> list[Block]:
    """Name the decisions of an earlier review that were followed."""
    flags = [option(flag(name), term) for name, terms in remembered.items() for term in terms]
    said: Text = ["Remembered from `recap review`: ", Span(" ".join(flags), "code"), "."]
    return [Paragraph(said)] if flags else []


def _about(report: Report) -> Text:
    meta, pairing, trigger = report["meta"], report["pairing"], report["trigger"]
    images = counted(pairing["images"], "image") if pairing["images"] else "no images"
    lengths = report["distribution"]
    span = " to ".join(map(str, sorted({lengths["min"], lengths["max"]})))
    text: list[str | Span] = [
        Span(meta["label"], "code"),
        f": {counted(pairing['captions'], 'caption')}, {images}; {span} words, "
        f"type-token ratio {lengths['type_token_ratio']:.2f}.\n",
    ]
    if not trigger["triggers"]:
        return [*text, "No trigger was given or found. If the set has one, give it with --trigger."]
    for number, each in enumerate(trigger["triggers"]):
        place = f", {each['place']}" if each["place"] in ("first", "last") else ""
        text += ["; " if number else "Trigger ", Span(each["trigger"], "code")]
        text.append(f" in {each['present']:,} of {each['total']:,}{place}")
    return [
        *text,
        f" [INFERRED from the {meta['trigger_source']}]." if meta["trigger_inferred"] else ".",
    ]


def _to_fix(
    report: Report, fused: list[Report], settings: LoraSettings, most: int | None = None
) -> Iterator[Block]:
    """List the CRITICAL and WARNING findings: all with their advice, or the first few without."""
    items: list[Text] = []
    finding = partial(_finding, settings=settings, advised=most is None)
    for severity, style in _STYLES.items():
        findings = [found for found in report["fixes"] if found["severity"] == severity]
        # Fused terms come after what stops or derails a trainer, and before the rest.
        early = [found for found in findings if found["check"] in ("pairing", "trigger")]
        items += map(finding, early)
        if terms := [f"'{row['thing']}'" for row in fused if row["severity"] == severity]:
            how = "nearly every caption" if severity == "CRITICAL" else "most captions"
            subject = counted(len(terms), "term is", "terms are")
            items.append(
                [
                    Span(severity, style),
                    f" {subject} in {how}: ",
                    Span(some(terms, 4 if most else 6), "code"),
                    ".",
                ]
            )
        items += [finding(found) for found in findings if found not in early]
    if items:
        first = items[:most]
        yield Heading("To fix, in order" + f" ({most} of {len(items)})" * (first != items))
        yield Items(first, numbered=True)


def _finding(found: Report, settings: LoraSettings, advised: bool = True) -> Text:
    severity = found["severity"]
    text: list[str | Span] = [Span(severity, _STYLES.get(severity, "dim")), f" {found['message']}"]
    if found["details"] and settings.list_files:
        text += [": ", Span(some(found["details"], settings.list_files), "code")]
    if not advised:
        return [*text, "."]
    advice = f"{found['effect']} {found['action']}".strip()
    return [*text, f".\n{advice}" if severity in _STYLES else f". {advice}"]


def _fused_terms(report: Report, fused: list[Report], settings: LoraSettings) -> Iterator[Block]:
    if not (explained := fused[: settings.max_interpret]):
        return
    yield Heading("Fused terms")
    items: list[Text] = []
    said_before: dict[str, str] = {}
    for row in explained:
        reading = report["interpretation"][f"{row['view']}\t{row['term']}"]
        item: list[str | Span] = [Span(row["severity"], _STYLES[row["severity"]]), " "]
        item += [Span(row["thing"], "code"), f" is in {_share(row, report['df']['n_captions'])}."]
        item += [f" {note}" for note in reading["notes"] if note not in said_before]
        said_before |= dict.fromkeys(reading["notes"], "")
        if settings.list_files:
            files = some(row["files"], settings.list_files, row["df"])
            earlier = said_before.setdefault("\n".join(row["files"]), row["thing"])
            same = earlier != row["thing"] and len(files) > 40
            item += (
                [f" Same files as '{earlier}'."]
                if same
                else ["\nLook at ", Span(files, "code"), "."]
            )
        items.append(item)
    yield Items(items)
    yield from _left_out(len(fused) - len(explained), "term", "--max-interpret")
    yield Paragraph("Each has one of two causes. Look at the images, or let --judge auto look.")
    yield Items(_CAUSES, numbered=True)


def _share(row: Report, captions: int) -> str:
    if subject := row["subject"]:
        return f"{row['by_trigger'][subject]:.0%} of the captions of '{subject}'"
    return f"{row['df']:,} of {captions:,} captions"


def _term_table(report: Report, settings: LoraSettings, notes: bool = True) -> Iterator[Block]:
    """Tabulate the common terms. A fragment shows beside the phrase that it folds into."""
    table = report["df"]
    listed = [row for row in table["rows"] if _has_own_row(row)]
    kept = {id(row) for row in [row for row in listed if not row["declared"]][: settings.max_rows]}
    shown = [row for row in listed if row["declared"] or id(row) in kept]
    if not notes:
        shown = [row for row in shown if row["severity"] in _STYLES]
    columns = {"captions": "df_ratio"}
    if len({concept["repeats"] for concept in report["trainer"]["concepts"]}) > 1:
        columns["with repeats"] = "weighted_ratio"
    rows: list[list[Text]] = [
        [
            Span(row["severity"], _STYLES.get(row["severity"], "dim")),
            Span(row["term"], "code"),
            f"{row['df']:,}",
            *(f"{row[key]:.1%}" for key in columns.values()),
            *([f"{row['p_given_trigger']:.2f}"] if table["n_with_trigger"] else []),
            Span(_remark(row, table["rows"]), "dim"),
        ]
        for row in shown
    ]
    if rows:
        figures = ["df", *columns, *(["P(term|trigger)"] if table["n_with_trigger"] else [])]
        yield Heading("Common terms" + f" ({len(shown)} of {len(listed)})" * (not notes))
        yield Grid(["", "term", *figures, ""], rows, range(2, 2 + len(figures)))
    if not notes:
        return
    yield from _left_out(len(listed) - len(shown), "term", "--max-rows")
    relational = [
        f"{row['term']} {row['df_ratio']:.0%}"
        for row in table["suppressed"]
        if row["suppressed_reason"] == "relational word"
    ]
    if hidden := table["suppressed"]:
        among = f", among them {some(relational, 4)}" if relational else ""
        yield dim(
            f"Not flagged: {counted(len(hidden), 'term')} of function or relational words{among} "
            "(--no-stopwords flags them)."
        )
    if any(row["df"] for row in table["intended"]):
        yield dim("No prompt will remove or vary an INTENDED term.")


def _has_own_row(row: Report) -> bool:
    if row["declared"]:
        return True
    return not row["subsumed_by"] and (row["flagged"] or row["severity"] == "INTENDED")


def _remark(row: Report, rows: list[Report]) -> str:
    remarks = [f"with {row['subject']}"] if row["subject"] and row["flagged"] else []
    if row["stands_for"] is not None:
        remarks.append(f"part of {some(row['stands_for'], 2)}" if row["stands_for"] else "no thing")
    if row["flagged"]:
        fragments = [r["term"] for r in rows if r["subsumed_by"] == row["term"] and r["flagged"]]
        remarks += [f"also {some(fragments, 3)}"] if fragments else []
    return "; ".join(remarks)


def _notes(report: Report, settings: LoraSettings) -> Iterator[Block]:
    notes = [_finding(found, settings) for found in report["fixes"] if found["severity"] == "INFO"]
    if len(concepts := report["trainer"]["concepts"]) > 1:
        rows: list[list[Text]] = [
            [
                Span(c["folder"], "code"),
                f"{c['images']:,}",
                str(c["repeats"]),
                f"{c['share_of_steps']:.0%}",
            ]
            for c in concepts
        ]
        yield Heading("kohya folders")
        yield Grid(["folder", "images", "repeats", "of the steps"], rows, (1, 2, 3))
    if notes:
        yield Heading("Notes")
        yield Items(notes)


def _compared_figures(report: Report) -> dict[str, Text]:
    trigger, summary, lengths = report["trigger"], report["summary"], report["distribution"]
    inferred = " [INFERRED]" if report["meta"]["trigger_inferred"] else ""
    return {
        "verdict": Span("FAIL", "bad") if summary["critical"] else Span("PASS", "good"),
        "CRITICAL / WARNING": f"{summary['critical']} / {summary['warning']}",
        "captions": f"{report['pairing']['captions']:,}",
        "trigger": Span(trigger["trigger"] + inferred, "code") if trigger["trigger"] else "none",
        "hold the trigger": f"{trigger['coverage']:.0%}" if trigger["trigger"] else "-",
        "open with it": f"{trigger['first_token_pct']:.0%}" if trigger["trigger"] else "-",
        "median words": f"{lengths['median']:g}",
        "type-token ratio": f"{lengths['type_token_ratio']:.3f}",
        "words used once": f"{lengths['hapax']:,}",
        "identical groups": f"{len(report['redundancy']['exact']):,}",
        "near-duplicate groups": f"{len(report['redundancy']['near_groups']):,}",
    }


def _compared_terms(reports: Sequence[Report]) -> list[list[Text]]:
    def same_term(row: Report) -> tuple[str, ...]:
        return parts(words(row["term"])) or (row["term"],)

    by_set = [{same_term(row): row for row in reversed(r["df"]["rows"])} for r in reports]
    primary = [row for report in reports for row in report["df"]["primary"]]
    names: dict[tuple[str, ...], str] = {}
    for row in sorted(primary, key=lambda row: (-row["df_ratio"], row["term"])):
        names.setdefault(same_term(row), row["term"])
    return [
        [Span(name, "code"), *(_cell(rows.get(term)) for rows in by_set)]
        for term, name in names.items()
    ]


def _cell(row: Report | None) -> Text:
    if row is None:
        return "-"
    severity = row["severity"] if row["flagged"] else ""
    return Span(f"{row['df_ratio']:.0%}{_MARKS.get(severity, '')}", _STYLES.get(severity, "plain"))


def _critical_messages(report: Report) -> Iterator[str]:
    yield from (found["message"] for found in report["fixes"] if found["severity"] == "CRITICAL")
    if fused := sum(row["severity"] == "CRITICAL" for row in report["df"]["primary"]):
        yield counted(fused, "fused term")


def _left_out(number: int, noun: str, flag: str) -> list[Block]:
    return [dim(f"{counted(number, f'more {noun}')}: raise {flag}.")] if number > 0 else []
