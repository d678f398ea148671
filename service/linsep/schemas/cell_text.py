"""The rules for a cell's text that the client shares with the service. It imports no parsing library."""

import unicodedata

MISSING_MARKERS = frozenset({"", "NA", "?", "#N/A", "NaN", "nan"})


def clean_text(text: str) -> str:
    """Strip the whitespace and one pair of quotes around `text`, and normalize it to NFC."""
    text = text.strip()
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        text = text[1:-1].strip()
    return unicodedata.normalize("NFC", text)
