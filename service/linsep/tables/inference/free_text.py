"""Recognizes a column of free text, and chooses the scheme that it has unless `method=auto` finds a better one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from linsep.recipe.dictionary_column import DictionaryColumn
from linsep.recipe.text_column import TextColumn
from linsep.recipe.words import split_words

_MIN_MEAN_WORDS = 3
_MIN_MEAN_PHRASE_WORDS = 1.5
_MIN_UNSPACED_LENGTH = 20
"""A run of this many letters, with no digits, is text whose spaces are omitted."""
_MAX_CATEGORY_COUNT = 100
"""Up to this many phrases that repeat are the categories of a form."""
_MIN_DOCUMENT_WORDS = 500
_MAX_DOCUMENT_COUNT = 200
"""So few long documents are separable by their topic words alone, so they get the rates of their frequent words."""
_MIN_RECURRING_FRACTION = 0.5
"""If fewer of the words than this recur, as in text without spaces, subwords are needed."""


def is_free_text(texts: Sequence[str], value_count: int, *, is_unique: bool) -> bool:
    """`texts` is a sample of a column's `value_count` distinct values."""
    return (is_unique or value_count > _MAX_CATEGORY_COUNT) and _compute_mean_words(texts) >= _MIN_MEAN_WORDS


def are_phrases(texts: Sequence[str]) -> bool:
    """Whether the words of `texts`, which may be too short for `is_free_text`, are better than no feature at all."""
    return _compute_mean_words(texts) >= _MIN_MEAN_PHRASE_WORDS


def _compute_mean_words(texts: Sequence[str]) -> float:
    """Codes and numbers are not counted."""
    word_count = 0
    for text in texts:
        is_plain = text.isascii() and " " not in text
        if is_plain and text.isalpha():
            word_count += _MIN_MEAN_WORDS if len(text) >= _MIN_UNSPACED_LENGTH else 1
        elif not is_plain:
            word_count += sum(not any(map(str.isdigit, word)) for word in split_words(text))
    return word_count / len(texts)


def build_text_column(raw_column: DictionaryColumn) -> TextColumn:
    """Split `raw_column` into words. Its scheme depends only on its distinct texts."""
    column = TextColumn.from_raw_column(raw_column, "words")
    counts = column.corpus.words.counts
    if counts.shape[0] <= _MAX_DOCUMENT_COUNT and np.median(counts.sum(axis=1)) >= _MIN_DOCUMENT_WORDS:
        return replace(column, scheme="rates")
    text_counts = counts.sign().sum(axis=0)
    if text_counts[text_counts > 1].sum() < _MIN_RECURRING_FRACTION * text_counts.sum():
        return replace(column, scheme="subwords")
    return column
