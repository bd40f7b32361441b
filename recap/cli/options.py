"""Click options made from a settings class, so that each setting is defined once."""

import dataclasses
from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin, get_type_hints

import click
from click.core import ParameterSource

from recap.settings.base import flag

CommandT = TypeVar("CommandT", bound=Callable[..., Any])


def settings_options(kind: Any) -> Callable[[CommandT], CommandT]:
    """Add `--config` and one option for each field of `kind`. An option not given is None."""

    def decorate(command: CommandT) -> CommandT:
        hints = get_type_hints(kind, include_extras=True)
        config_help = "A TOML file of settings, or a preset such as 24gb; flags win."
        command = click.option("--config", metavar="FILE", help=config_help)(command)
        for field in reversed(dataclasses.fields(kind)):
            command = _option(field.name, hints[field.name], field.default)(command)
        return command

    return decorate


def _option(name: str, hint: Any, default: Any) -> Callable[[CommandT], CommandT]:
    about = hint.__metadata__[-1]
    repeatable = get_origin(hint.__origin__) is tuple
    value_type = _value_type(hint)
    notes = " Repeatable." if repeatable else ""
    if default not in (None, ()) and value_type is not bool:
        notes += f"  [default: {' '.join(map(str, default)) if repeatable else default}]"
    return click.option(
        flag(name),
        name,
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
