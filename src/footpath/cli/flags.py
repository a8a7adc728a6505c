"""Derives a command's flags from the signatures of library functions and options classes."""

import functools
import inspect
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, get_origin

import typer

from footpath.library import find_store, read
from footpath.options.config import DEFAULT_CONFIG, read_config
from footpath.options.declaration import (
    Option,
    Options,
    build_options,
    get_option,
    select_options,
    validate_option,
)
from footpath.options.evaluation import EvaluationOptions
from footpath.options.goals import GoalOptions
from footpath.options.links import LinkOptions
from footpath.options.paths import PathOptions
from footpath.options.reading import ReadOptions
from footpath.options.simulation import SimulationOptions
from footpath.options.validation import format_flag, iter_union_members
from footpath.runtime.progress import logger
from footpath.traffic import Traffic
lazy from footpath.ingest.overwrite import InputPaths

type Command = Callable[..., None]
type FlagSource = Callable[..., Any]  # A library function or an options class.

_HELP_PANELS: dict[FlagSource, str] = {
    ReadOptions: "Reading",
    PathOptions: "Visits and paths",
    EvaluationOptions: "Methods and scores",
    LinkOptions: "Directories and crawls",
    SimulationOptions: "Site and visitors",
}
_LOGS_HELP = "Log files, tables, directories, or - for standard input."


@dataclass(frozen=True)
class Invocation:
    """What the user gave on the command line, over the values in the config file."""

    logs: list[str]
    read_arguments: dict[str, Any]  # Those of `ReadOptions`.
    arguments: dict[str, Any]  # All others.
    config_path: str | None

    def read_traffic(self) -> Traffic:
        return read(self.logs, **self.read_arguments)


def add_flags(
    *sources: FlagSource,
    optional: Collection[str] = (),
    logs_metavar: str = "LOG...",
    logs_help: str = _LOGS_HELP,
) -> Callable[[Command], Command]:
    """Give a command a flag for each `Option` in `sources`, and the LOG argument if one is `ReadOptions`.

    The command's first parameter receives an `Invocation`, and its others stay flags. Every value, and
    `output` against the inputs, is checked before the command runs. The flag of a parameter without a default
    is required, unless `optional` names it.
    """

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run_command(**values: Any) -> None:
            invocation = _build_invocation(sources, values)
            if ReadOptions in sources and values.get("output") is not None:
                _check_output(values["output"], invocation)
            command(invocation, **values)

        parameters = [*inspect.signature(command).parameters.values()][1:]
        for source in sources:
            flags = [_build_flag(*declared, source, optional) for declared in _list_options(source)]
            parameters = parameters + flags if source in _HELP_PANELS else flags + parameters
        if ReadOptions in sources:
            logs = Annotated[list[str] | None, typer.Argument(metavar=logs_metavar, help=logs_help)]
            parameters.append(
                inspect.Parameter("logs", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=logs)
            )
        parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
        # Typer reads both.
        vars(run_command)["__signature__"] = inspect.Signature(parameters)
        run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run_command

    return decorate


@functools.cache
def _list_options(source: FlagSource) -> list[tuple[inspect.Parameter, Option]]:
    parameters = inspect.signature(source).parameters.values()
    return [(parameter, option) for parameter in parameters if (option := get_option(parameter.annotation))]


def _build_flag(
    parameter: inspect.Parameter, option: Option, source: FlagSource, optional: Collection[str]
) -> inspect.Parameter:
    """Return a parameter for Typer. Its default is None or False, so that the library's default applies."""
    flag_type, help_text = next(iter_union_members(parameter.annotation)), option.help
    if get_origin(flag_type) is Sequence:
        flag_type, help_text = list[str], f"{help_text} May be repeated."
    default: object = False if flag_type is bool else None
    if parameter.default is parameter.empty:
        default = default if parameter.name in optional else parameter.empty
    elif parameter.default:
        help_text += f" Default: {parameter.default}."
    flag = typer.Option(
        option.flag or format_flag(parameter.name),
        help=help_text,
        metavar=option.metavar,
        rich_help_panel=_HELP_PANELS.get(source),
    )
    return parameter.replace(default=default, annotation=Annotated[flag_type, flag])


def _build_invocation(sources: Sequence[FlagSource], values: dict[str, Any]) -> Invocation:
    """Remove the flags of `sources` from `values`, and validate them."""
    config_path = _find_config(values) if ReadOptions in sources else None
    config = read_config(config_path)
    invocation = Invocation(values.pop("logs", None) or [], {}, {}, config_path)
    for source in sources:
        annotations = {parameter.name: parameter.annotation for parameter, _ in _list_options(source)}
        flag_values = {name: values.pop(name) for name in annotations}
        arguments = {
            name: value for name, value in flag_values.items() if value is not None and value is not False
        }
        if source is ReadOptions:  # The library validates these before any work.
            arguments.pop("config", None)
            invocation.read_arguments.update(select_options(ReadOptions, config) | arguments)
            continue
        if isinstance(source, type) and issubclass(source, Options):
            arguments = select_options(source, config) | arguments
            build_options(source, arguments)
        else:
            if "goal" in annotations:
                arguments = select_options(GoalOptions, config) | arguments
            arguments = {
                name: validate_option(name, value, annotations[name]) for name, value in arguments.items()
            }
        invocation.arguments.update(arguments)
    return invocation


def _find_config(values: dict[str, Any]) -> str | None:
    if not values["config"] and not values["sample"] and Path(DEFAULT_CONFIG).is_file():
        logger.info("Taking options from %s.", DEFAULT_CONFIG)
        return DEFAULT_CONFIG
    return values["config"] or None


def _check_output(output: str, invocation: Invocation) -> None:
    # An HTTP URL cannot be written, and `links` must send a site no request but its crawler's.
    logs = [name for name in invocation.logs if not name.lower().startswith(("http://", "https://"))]
    input_paths = InputPaths.from_logs(logs, find_store(logs))
    input_paths = input_paths.add_options(
        {**invocation.read_arguments, **invocation.arguments, "config": invocation.config_path}
    )
    input_paths.check_output(output, ReadOptions(**invocation.read_arguments))
