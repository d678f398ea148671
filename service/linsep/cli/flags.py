"""The flags that commands share. Those for the service's options are passed on, and the service validates them."""

import inspect
import json
from collections.abc import Callable
from importlib.resources import files
from typing import Annotated, Any

import typer

File = Annotated[
    str,
    typer.Argument(metavar="FILE", help="A table, such as CSV, JSON, xlsx or Parquet. - is standard input."),
]
ModelName = Annotated[str, typer.Argument(metavar="MODEL", help="A model's id, or an alias.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Fields = Annotated[
    str | None, typer.Option(metavar="NAMES", help="Print JSON with only these fields of the model, and model_id.")
]

OPTIONS: dict[str, dict[str, dict[str, str]]] = json.loads(files(__package__).joinpath("flags.json").read_bytes())
"""The options of each command's route. `make openapi` generates them from `linsep.schemas.options`."""
_TYPES = {"bool": bool, "int": int, "float": float, "str": str}


def add_option_flags[Command: Callable[..., None]](command: Command) -> Command:
    """Replace `**options` in the command's signature with a flag for each option, whose default is None."""
    signature = inspect.signature(command)
    *declared_parameters, _ = signature.parameters.values()
    flags = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=_create_annotation(flag))
        for name, flag in OPTIONS[command.__name__].items()
    ]
    command.__signature__ = signature.replace(parameters=[*declared_parameters, *flags])  # type: ignore[attr-defined]
    return command


def _create_annotation(flag: dict[str, str]) -> Any:
    option = typer.Option(metavar=flag["metavar"] or None, help=flag["help"], show_default=False)
    return Annotated[_TYPES[flag["type"]] | None, option]


def format_flag(option: str, *, negated: bool = False) -> str:
    prefix = "--no-" if negated else "--"
    return prefix + option.replace("_", "-")
