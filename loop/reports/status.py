"""How far a run has come, for people."""

from collections.abc import Mapping
from typing import Any

from recap.audit.reports.blocks import Block, Heading, Paragraph, dim
from recap.audit.reports.claims import claims_summary
from recap.audit.reports.summary import MORE, caption_blocks, headline_block
from recap.audit.reports.verdicts import verdict_blocks, verdict_summary
from recap.loop.reports.run import duration, error_blocks

Report = Mapping[str, Any]


def summary_blocks(report: Report, verbose: bool = False) -> list[Block]:
    """Lay out `recap status`: the headline, the progress, and the audit so far."""
    shards, audit = report["shards"], report["audit"]
    states = ", ".join(f"{count:,} {state}" for state, count in shards.items() if state != "total")
    about = "" if report["finished"] else "about "
    of = f" of {about}{report['total_samples']:,}" if report["total_samples"] else ""
    blocks: list[Block] = [
        headline_block(report),
        Paragraph(f"Shards: {states}, of {shards['total']:,}."),
        Paragraph(f"Samples: {report['samples']:,}{of}. {_pace(report)}"),
        *error_blocks(report, verbose),
    ]
    if not (audit and audit["verdicts"]):
        return blocks
    title = "Audit" if report["finished"] else "Audit so far"
    if report["audited_shards"] < shards["done"]:
        title += f" (text measures on a sample of {report['audited_shards']} shards)"
    blocks += caption_blocks(audit)
    if verbose:
        blocks += [Heading(title), *verdict_blocks(audit["verdicts"], command="run")]
    else:
        blocks += verdict_summary(audit["verdicts"], 5, title)
    return [*blocks, *claims_summary(audit["claims"]), *[dim(MORE)] * (not verbose)]


def _pace(report: Report) -> str:
    if report["finished"]:
        return "The run is finished."
    if not report["workers"]:
        return "No worker is running: the same command carries on."
    pace = f"Workers: {report['workers']:,}, at {report['samples_a_second']:,.2f} a second"
    hours = report["hours_left"]
    return f"{pace}." if hours is None else f"{pace}; about {duration(hours)} left."
