"""The client's keywords and the command line's flags, from the options that `linsep.schemas` declares.

They are written ahead of time, since a type checker runs no code, and `--help` should not wait for pydantic.
"""

import json
import subprocess
import sys
from annotationlib import Format, get_annotations
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from linsep.schemas import options
from linsep.schemas.reading import LabelledOptions, ReadingOptions
from linsep.schemas.text import OptionType, format_option, iter_union_members

_PACKAGE = Path(__file__).parent.parent / "service/linsep"
KEYWORDS = _PACKAGE / "client/options.py"
FLAGS = _PACKAGE / "cli/flags.json"

_ROUTE_OPTIONS = (
    options.FitOptions,
    options.PredictOptions,
    options.SeparabilityOptions,
    options.EvaluateOptions,
    options.DriftOptions,
    options.LpOptions,
)
_COMMANDS: dict[str, type[BaseModel]] = {
    "fit": options.FitOptions,
    "predict": options.PredictOptions,
    "evaluate": options.EvaluateOptions,
    "drift": options.DriftOptions,
    "check": options.SeparabilityOptions,
    "verify": LabelledOptions,
}
# The command evaluates a stored model, which is its argument.
_OPTIONS_WITHOUT_FLAGS = {"evaluate": ("model_id", "hyperplane", "positive", "margins")}
_KEYWORDS_HEAD = '''"""Each route's options as keyword arguments, for type checkers and editors.

`make openapi` writes this file from `linsep.schemas.options`.
"""

from collections.abc import Collection, Mapping
from typing import Any, Literal, TypedDict

from pydantic import BaseModel
'''


def _list_optional_fields(options_class: type[BaseModel]) -> dict[str, FieldInfo]:
    """Return the fields that have a default: the route's own first, and those for reading a table last.

    A required field, such as `model_id`, is a positional argument of the client.
    """
    declared = (name for base in options_class.__mro__ for name in get_annotations(base, format=Format.STRING))
    fields = {name: options_class.model_fields[name] for name in declared if name in options_class.model_fields}
    return {name: field for name, field in fields.items() if not field.is_required()}


def _list_keyword_fields(options_class: type[BaseModel]) -> dict[str, FieldInfo]:
    """Return the fields of this class's TypedDict, inherited ones included.

    A TypedDict cannot change the type of an inherited key, so a field that a route redeclares is left out.
    """
    subclasses = [route for route in _ROUTE_OPTIONS if options_class in route.__bases__]
    redeclared = {name for subclass in subclasses for name in get_annotations(subclass, format=Format.STRING)}
    return {name: field for name, field in _list_optional_fields(options_class).items() if name not in redeclared}


def _describe_field(field: FieldInfo) -> str:
    description = " ".join((field.description or "").split())
    return description if field.default is None else f"{description} By default `{format_option(field.default)}`."


def render_keywords() -> str:
    """Return the source of a module with one TypedDict for each options class, in the same hierarchy."""
    classes = dict.fromkeys(
        base for route in _ROUTE_OPTIONS for base in reversed(route.__mro__) if issubclass(base, ReadingOptions)
    )
    lines = [_KEYWORDS_HEAD]
    for options_class in classes:
        [parent] = options_class.__bases__
        parent_name = parent.__name__ if parent in classes else "TypedDict"
        inherited = _list_keyword_fields(parent)
        fields = {name: field for name, field in _list_keyword_fields(options_class).items() if name not in inherited}
        lines.append(f"class {options_class.__name__}({parent_name}, total=False):")
        for name, field in fields.items():
            lines.append(f"    {name}: {_render_type(field.annotation)} | None")
            lines.append(f'    """{field.description}"""')
        if not fields:
            lines.append("    pass")
    formatter = [sys.executable, "-m", "ruff", "format", "--stdin-filename", str(KEYWORDS)]
    return subprocess.run(formatter, input="\n".join(lines), capture_output=True, text=True, check=True).stdout


def _render_type(annotation: Any) -> str:
    """Return the type as the client accepts it: any collection for a list, and a dict for an object."""

    def render_alternative(kind: Any) -> str:
        if get_origin(kind) is Literal:
            return f"Literal{list(get_args(kind))}"
        if get_origin(kind) is list:
            return f"Collection[{_render_type(get_args(kind)[0])}]"
        return "BaseModel | Mapping[str, Any]" if OptionType(kind).is_object else kind.__name__

    return " | ".join(map(render_alternative, iter_union_members(annotation)))


def render_flags() -> str:
    commands = {
        command: {
            name: _describe_flag(field)
            for name, field in _list_optional_fields(options_class).items()
            if name not in _OPTIONS_WITHOUT_FLAGS.get(command, ())
        }
        for command, options_class in _COMMANDS.items()
    }
    return json.dumps(commands, indent=1) + "\n"


def _describe_flag(field: FieldInfo) -> dict[str, str]:
    option = OptionType(field.annotation)
    free = "TEXT" if str in option.kinds else "NUMBER" if float in option.kinds else "N" if int in option.kinds else ""
    forms = [*option.words, free, "LIST" if option.item else "", "JSON" if option.is_object else ""]
    is_plain = option.kinds in ([bool], [int], [float])
    return {
        "type": option.kinds[0].__name__ if is_plain else "str",
        "metavar": "|".join(filter(None, forms)),
        "help": _describe_field(field).replace("`", ""),
    }
