"""A report as text: for a terminal, or as Markdown, JSON or HTML."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from typing import IO, Any

import msgspec

from recap.audit.reports.blocks import Block
from recap.audit.reports.sections import report_blocks
from recap.audit.upgrade import upgraded
from recap.settings.lora import LoraSettings

_BEYOND_ASCII = re.compile("[^\x00-\x7e]+")


def render(
    report: Mapping[str, Any],
    form: str = "term",
    *,
    color: bool = False,
    settings: LoraSettings | None = None,
    verbose: bool = True,
) -> str:
    """Write an audit as `--format FORM` does. Without `verbose`, "term" is one screen.

    `settings` limits the rows of the LoRA checks, and whoever sets a limit gets those rows.
    """
    settings = settings or LoraSettings()
    if form == "json":
        return to_json(report)
    report = upgraded(report)
    if form == "html":
        from recap.audit.reports.html.page import audit_page

        return audit_page(report, settings)
    limits = ("list_files", "max_rows", "max_interpret")
    verbose |= form != "term" or any(
        getattr(settings, n) != getattr(LoraSettings, n) for n in limits
    )
    if "comparison" in report:
        from recap.audit.reports.comparison import comparison_blocks

        blocks = comparison_blocks(report, settings, verbose)
    else:
        blocks = report_blocks(report, settings, verbose)
    return render_blocks(blocks, form, color=color)


def render_blocks(blocks: Iterable[Block], form: str = "term", *, color: bool = False) -> str:
    if form == "md":
        from recap.audit.reports.markdown import to_markdown

        return to_markdown(blocks)
    from recap.audit.reports.term import to_term

    return to_term(blocks, color=color)


def to_json(report: Mapping[str, Any]) -> str:
    """Write indented JSON in ASCII, which every console and pipe carries unchanged."""
    try:
        text = msgspec.json.format(msgspec.json.encode(report), indent=2).decode() + "\n"
    except UnicodeEncodeError:  # a file name that is not UTF-8
        return json.dumps(report, indent=2) + "\n"
    return text if text.isascii() else _BEYOND_ASCII.sub(lambda run: json.dumps(run[0])[1:-1], text)


def wants_color(stream: IO[Any]) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
