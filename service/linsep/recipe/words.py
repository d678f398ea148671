"""Splits free text into terms: words, pairs of adjacent words, and subwords."""

import re
import unicodedata
from functools import lru_cache

WILDCARD = "*"
"""Stands for the rest of the word in a subword: `bro*` starts a word, `*ken` ends one, and `*rok*` is inside one."""
MAX_WORD_LENGTH = 40
"""A longer run of letters is split into words of this length."""

_SUBWORD_LENGTHS = range(2, 6)
"""In characters, of which the start and the end of the word each count as one."""
# Thai, Lao, Myanmar, Khmer, kana and Han are written without spaces, so each of their characters counts as a word.
_UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
# `\w` omits combining marks, which are the vowels of Hebrew, Arabic and the Indic scripts.
_MARKS = r"\u0300-\u036f\u05b0-\u05bd\u064b-\u065f\u0900-\u0963\u0981-\u0df3"
_SYMBOLS = r"?!%$£€\u2600-\u27bf\U0001f300-\U0001faff"
_LETTER = rf"(?:[^\W_{_UNSPACED}]|[{_MARKS}])"
_WORD = re.compile(rf"{_LETTER}{{1,{MAX_WORD_LENGTH}}}(?:'{_LETTER}{{1,2}}(?!\w))?|[{_UNSPACED}{_SYMBOLS}]")
_ASCII_WORD = re.compile(rf"[a-z0-9]{{1,{MAX_WORD_LENGTH}}}(?:'[a-z0-9]{{1,2}}(?!\w))?|[?!%$]")
"""Equivalent to `_WORD` on ASCII text, and twice as fast."""
_UNSPACED_PAIR = re.compile(rf"[{_UNSPACED}]{{2}}")


def split_words(text: str) -> list[str]:
    """Return the words of `text` in lower case. Accents are kept, and so are emoji and a few signs such as `?`."""
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    return _WORD.findall(unicodedata.normalize("NFKC", text).lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))


def join_words(first: str, second: str) -> str:
    """Return the term for two adjacent words."""
    joined = first + second
    return joined if len(joined) == 2 and _UNSPACED_PAIR.fullmatch(joined) else f"{first} {second}"


@lru_cache(maxsize=2048)
def list_subwords(word: str) -> tuple[str, ...]:
    """Return the character n-grams of `word`, other than the whole word."""
    padded = f" {word} "
    subwords = []
    for length in _SUBWORD_LENGTHS:
        last_start = len(padded) - length
        for start in range(last_start + 1 if last_start > 0 else 0):
            prefix = WILDCARD if start > 0 else ""
            suffix = WILDCARD if start < last_start else ""
            subwords.append(prefix + padded[start : start + length].strip() + suffix)
    return tuple(subwords)
