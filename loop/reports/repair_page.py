"""The `report.html` of a repair."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from recap import sample as record
from recap.audit.gallery import MOST_CARDS, Curator, Gallery
from recap.audit.reports.html.page import Page
from recap.data.files import Location, read_if_there, write_whole
from recap.data.inputs import is_folder
from recap.loop.repairing.changes import Change
from recap.loop.repairing.parts import Job
from recap.loop.reports.repair import summary_blocks
from recap.settings.repair import RepairSettings

if TYPE_CHECKING:
    from recap.audit.lora.checks import LoraAudit

MOST_LOOKED_AT = 5000
_LOOKED_AT_IN_A_PART = 1000
_CARDS_OF_A_FILE = 100
_NAME = "report.html"


def gallery_of(
    job: Job,
    changes: Sequence[Change],
    lora: "LoraAudit | None",
    prefix: str,
    settings: RepairSettings,
) -> Gallery:
    """Of the captions as they now are; in a large part, of some at even steps."""
    draft = job.draft
    changed = {change.key: change for change in changes}
    suggested = {suggestion.key for suggestion in draft.suggestions}
    findings = lora.findings_by_key() if lora else {}
    exhibits = []
    for key in list(draft.captions)[:: len(draft.captions) // _LOOKED_AT_IN_A_PART + 1]:
        change = changed.get(key)
        if not (caption := change.after if change else draft.originals[key]):
            continue
        exhibit = record.Sample(prefix + key, caption, job.part.images.get(key))
        found = findings.get(key, []) + ["has a suggestion"] * (key in suggested)
        exhibit.findings = tuple(map(record.Reason, found))
        exhibit.claims, exhibit.verdicts = job.judged.get((key, caption), (None, None))
        if change:
            why = tuple(map(record.Reason, change.reasons))
            exhibit.changes = (record.Change("text", change.before or "", caption, why),)
        exhibits.append(exhibit)
    most = MOST_CARDS if job.part.folder else _CARDS_OF_A_FILE
    curator = Curator(settings.budget, job.lead, settings.encoder, most)
    curator.add(exhibits)
    return curator.gallery()


def write_page(
    report: Mapping[str, Any],
    gallery: Gallery,
    inputs: Sequence[Location],
    copies: Sequence[Location | None],
) -> str:
    """Returns where it is. A repair that changes nothing leaves the page of the one that did."""
    path = _place(inputs, copies)
    if report["changed"] or report["out"] or not path.exists():
        before, after = report["before"], report["after"]
        first = {verdict["figure"]: verdict["value"] for verdict in before["verdicts"]}
        moved = {
            verdict["figure"]: [first[verdict["figure"]], verdict["value"]]
            for verdict in after["verdicts"]
            if verdict["status"] != "meaningless"
            and None not in (first.get(verdict["figure"]), verdict["value"])
        }
        trace = report["loop"]["trace"] if len(report["loop"]["rounds"]) > 1 else None
        terms = {**(after["lora"] or {}).get("fused", {}), **report["fused"]}
        fused = {term: report["fused"].get(term) for term in terms}
        subject = f"{report['changed']:,} captions changed in {', '.join(report['inputs'][:3])}"
        loop = {"before": before, "trace": trace or moved}
        page = Page("Caption repair", subject, after, gallery, loop, fused)
        write_whole(path, page.render(summary_blocks({**report, "page": None})).encode())
    return str(path)


def _place(inputs: Sequence[Location], copies: Sequence[Location | None]) -> Location:
    """Under a folder's `.recap/`; otherwise beside the copies, unless that file is not ours."""
    first = copies[0] or inputs[0]
    if is_folder(first) and (len(inputs) == 1 or not copies[0]):
        return first / ".recap" / _NAME
    name = _NAME if len(inputs) > 1 else f"{first.name}.{_NAME}"
    there = read_if_there(first.parent / name)
    is_free = there is None or b'name="generator" content="recap ' in there[:2000]
    return first.parent / name if is_free else first.parent / ".recap" / name
