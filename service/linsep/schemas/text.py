"""Parses and formats an option as text, for a query, a form or a flag. Only its declared type affects the parsing.

A list has commas between its items. If an item has a comma of its own, the list is written in JSON.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, JsonValue, TypeAdapter, ValidationError
from pydantic_core import to_json


def iter_union_members(annotation: Any) -> Iterator[Any]:
    """Yield the types of a union, without None and without their constraints."""
    if get_origin(annotation) is Annotated:
        yield from iter_union_members(get_args(annotation)[0])
    elif get_origin(annotation) in (Union, UnionType):
        for member in get_args(annotation):
            yield from iter_union_members(member)
    elif annotation is not NoneType:
        yield annotation


class OptionType:
    def __init__(self, annotation: Any) -> None:
        self.kinds = list(iter_union_members(annotation))
        words = (word for member in self.kinds if get_origin(member) is Literal for word in get_args(member))
        self.words = {format_option(word): word for word in words}
        """The values of its `Literal` members, by their text."""
        items = [get_args(member)[0] for member in self.kinds if get_origin(member) is list]
        self.item = OptionType(items[0]) if items else None
        """The type of its items, if it may be a list."""
        self.is_object = any(map(_is_object, self.kinds))
        self._adapter: TypeAdapter[Any] = TypeAdapter(annotation)

    def read(self, text: str) -> object:
        """Return the JSON value that `text` denotes. Invalid text is returned unchanged, for validation to reject."""
        if text in self.words:
            return self.words[text]
        if self.item and (str not in self.kinds or "," in text):
            items = self.read_list([text])
            # If the option is a list of numbers or a column name, that name may contain a comma.
            if str not in self.kinds or str in self.item.kinds or not any(isinstance(item, str) for item in items):
                return items
        try:
            return self._adapter.validate_json(text) if self.is_object else self._adapter.validate_python(text)
        except ValidationError:
            return self._parse_number(text)

    def read_list(self, texts: Sequence[str]) -> list[object]:
        """Parse `texts` as one list, as when a query repeats its key."""
        return [item for text in texts for item in self._parse_items(text)]

    def _parse_items(self, text: str) -> list[Any]:
        assert self.item
        if text.startswith("["):
            with suppress(ValueError, RecursionError):
                return list(json.loads(text))
        if text and str in self.item.kinds:
            return text.split(",")
        return list(map(self.item.read, text.split(","))) if text else []

    def _parse_number(self, text: str) -> object:
        """Convert `text` if possible, so that an out-of-range number is rejected for its value and not its type."""
        for member in (int, float):
            if member in self.kinds:
                with suppress(ValueError):
                    return member(text)
        return text


def format_option(value: JsonValue) -> str:
    if isinstance(value, list):
        texts = list(map(format_option, value))
        if all(text and "," not in text and not text.startswith("[") for text in texts):
            return ",".join(texts)
    return value if isinstance(value, str) else to_json(value).decode()


def _is_object(member: Any) -> bool:
    return get_origin(member) is dict or (get_origin(member) is None and issubclass(member, BaseModel))
