"""Merges the options of the query, the form and the JSON body."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import Any

from pydantic import ValidationError

from linsep.errors import InvalidOption
from linsep.errors.messages import describe_validation_error, format_value, suggest_name
from linsep.schemas.reading import ReadingOptions
from linsep.schemas.text import OptionType

# A longer list would bury the error.
_MAX_LISTED_OPTIONS = 30


def merge_options[OptionsT: ReadingOptions](
    options_type: type[OptionsT],
    json_options: Mapping[str, Any],
    text_options: Sequence[tuple[str, str]],
) -> OptionsT:
    """Validate the union of both sources. An option that both give is an error, unless its JSON value is null."""
    values = json_options
    if text_options:
        values = {**json_options, **_parse_text_options(options_type, text_options, json_options)}
    try:
        return options_type.model_validate(values)
    except ValidationError as error:
        known_names = options_type.model_fields
        for name in values:
            if name not in known_names:
                raise make_unknown_option_error(name, known_names) from None
        raise InvalidOption(describe_validation_error(error)) from None


def parse_time_limit(raw_options: Mapping[str, Any]) -> float | None:
    """Return the option `time_limit` among options that have not been validated, or None unless it is valid."""
    try:
        seconds = float(raw_options["time_limit"])
    except KeyError, TypeError, ValueError, OverflowError:
        return None
    return seconds if seconds > 0 else None


def make_unknown_option_error(name: str, known_names: Collection[str]) -> InvalidOption:
    if not known_names:
        advice = "This route takes no options."
    elif len(known_names) <= _MAX_LISTED_OPTIONS:
        advice = f"Use one of: {', '.join(sorted(known_names))}."
    else:
        advice = f"The {len(known_names)} options are described at /docs."
    return InvalidOption(f"There is no option {format_value(name)} here.{suggest_name(name, known_names)} {advice}")


def make_repeated_option_error(name: str) -> InvalidOption:
    return InvalidOption(f"The option {format_value(name)} is given twice. Give it once.")


def _parse_text_options(
    options_type: type[ReadingOptions], text_options: Sequence[tuple[str, str]], json_options: Mapping[str, Any]
) -> dict[str, object]:
    texts_by_name = defaultdict(list)
    for name, text in text_options:
        texts_by_name[name].append(text)
    values: dict[str, object] = {}
    for name, texts in texts_by_name.items():
        option_type = _get_option_types(options_type).get(name)
        is_repeated = len(texts) > 1
        if json_options.get(name) is not None or (is_repeated and not (option_type and option_type.item)):
            raise make_repeated_option_error(name)
        if option_type is None:
            values[name] = texts[0]
        elif is_repeated:
            values[name] = option_type.read_list(texts)
        else:
            values[name] = option_type.read(texts[0])
    return values


@cache
def _get_option_types(options_type: type[ReadingOptions]) -> dict[str, OptionType]:
    return {name: OptionType(field.annotation) for name, field in options_type.model_fields.items()}
