"""Ids, and the names that users give."""

import re
import secrets

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")
MODEL_PREFIX = "m_"


def generate_id(prefix: str) -> str:
    return prefix + secrets.token_hex(12)


def is_name(text: str) -> bool:
    """Return whether `text` is a valid id or alias. Other text never reaches the database."""
    return _NAME.fullmatch(text) is not None


def is_alias(text: str) -> bool:
    return is_name(text) and not text.startswith(MODEL_PREFIX)
