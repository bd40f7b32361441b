"""The Jinja2 environment, stylesheets and scripts that the report and the review page share."""

from importlib.resources import files

from jinja2 import BaseLoader, ChoiceLoader, Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup

from recap.audit.gallery import CHANGE_LABELS, severity
from recap.audit.lora.findings import counted
from recap.audit.reports.diffs import diff_spans
from recap.audit.reports.html import cards
from recap.audit.reports.html.markup import block_html, with_code
from recap.audit.wording import capitalized, judge_name, shown
from recap.text.terminal import printable


def environment(*loaders: BaseLoader) -> Environment:
    """Make an autoescaping environment that finds these loaders' templates, and `card.html`."""
    made = Environment(
        loader=ChoiceLoader([*loaders, FunctionLoader(_read)]),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.globals |= {"CHANGE_LABELS": CHANGE_LABELS, "shown": shown, "diff_spans": diff_spans}
    helpers = (cards.pieces, cards.history, cards.filters, severity, counted, capitalized)
    made.filters |= {f.__name__: f for f in (*helpers, judge_name, block_html, with_code)}
    return made


def stylesheet(*names: str) -> Markup:
    """Join stylesheets: `base.css` (colours and type), `card.css`, `page.css`."""
    return Markup("".join(map(_read, names)))


def script(*names: str) -> Markup:
    """Join scripts: `zoom.js` (enlarges a card's picture), `page.js`."""
    return Markup("".join(map(_read, names)))


def _read(name: str) -> str:
    return (files(__package__) / name).read_text("utf-8")
