"""Click options made from a settings class, so that each setting is defined once."""

import dataclasses
import inspect
from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin, get_type_hints

import click
from click.core import ParameterSource

from recap.settings.base import flag

CommandT = TypeVar("CommandT", bound=Callable[..., Any])

# `--help` shows these first, in this order.
_COMMON = (
    *("out", "trigger", "class_word", "dry_run", "text_only", "compare", "gate", "model"),
    *("policy", "server", "judge", "limit", "recursive", "format", "verbose", "config"),
)
# The rest go under the heading of the class that declares them.
_HEADINGS = {
    "InputSettings": "Finding images and captions",
    "SubjectSettings": "LoRA sets",
    "LoraSettings": "LoRA sets",
    "CaptionSettings": "Writing captions",
    "MeasureSettings": "Measures",
    "JudgeSettings": "Judges",
    "ClaimAuditSettings": "Judges",
    "EngineSettings": "Running models",
    "ClusterSettings": "Clusters",
    "RankSettings": "Clusters",
}
_FIRST, _OWN = "Common options", "More options"


class GroupedCommand(click.Command):
    """A command whose `--help` lists its options under headings, the common ones first."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = {p.name: p for p in self.get_params(ctx) if isinstance(p, click.Option)}
        groups = {_FIRST: [options.pop(name) for name in _COMMON if name in options]}
        groups |= {heading: [] for heading in (_OWN, *_HEADINGS.values())}
        for option in options.values():
            groups[option.heading if isinstance(option, _Setting) else _OWN].append(option)
        for heading, group in groups.items():
            if records := [record for option in group if (record := option.get_help_record(ctx))]:
                with formatter.section(heading):
                    formatter.write_dl(records, col_max=24)


class _Setting(click.Option):
    def __init__(self, *declarations: Any, heading: str, **attributes: Any) -> None:
        super().__init__(*declarations, **attributes)
        self.heading = heading


def settings_options(kind: Any) -> Callable[[CommandT], CommandT]:
    """Add `--config` and one option for each field of `kind`. An option not given is None."""

    def decorate(command: CommandT) -> CommandT:
        hints = get_type_hints(kind, include_extras=True)
        config_help = "A TOML file of settings, or a preset such as 24gb; flags win."
        command = click.option("--config", metavar="FILE", help=config_help)(command)
        for field in reversed(dataclasses.fields(kind)):
            heading = _heading(kind, field.name)
            command = _option(field.name, hints[field.name], field.default, heading)(command)
        return command

    return decorate


def _heading(kind: type, name: str) -> str:
    owner = next(base for base in kind.__mro__ if name in inspect.get_annotations(base))
    return _HEADINGS.get(owner.__name__, _OWN)


def _option(name: str, hint: Any, default: Any, heading: str) -> Callable[[CommandT], CommandT]:
    about = hint.__metadata__[-1]
    repeatable = get_origin(hint.__origin__) is tuple
    value_type = _value_type(hint)
    notes = " Repeatable." if repeatable else ""
    if default not in (None, ()) and value_type is not bool:
        notes += f"  [default: {' '.join(map(str, default)) if repeatable else default}]"
    return click.option(
        flag(name),
        name,
        cls=_Setting,
        heading=heading,
        type=value_type,
        is_flag=value_type is bool or None,  # False would make the value optional
        multiple=repeatable,
        metavar=about.title or {int: "N", float: "X"}.get(value_type),
        help=about.description + notes,
        callback=_none_unless_given,
    )


def _value_type(hint: Any) -> Any:
    """The type of one value, inside any Annotated, optional or tuple around it."""
    if get_origin(hint) is Literal:
        return click.Choice(get_args(hint))
    if get_origin(hint) is Annotated or get_args(hint):
        return _value_type(get_args(hint)[0])
    return hint


def _none_unless_given(context: click.Context, option: click.Parameter, value: Any) -> Any:
    source = context.get_parameter_source(option.name or "")
    return value if source is ParameterSource.COMMANDLINE else None
