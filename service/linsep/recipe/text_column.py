"""A column of free text, which is split into terms once for all the folds of a fit."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, count
from typing import Self

import numpy as np
from scipy import sparse

from linsep.numerics.arrays import Indices
from linsep.recipe.dictionary_column import DictionaryColumn
from linsep.recipe.vocabulary import format_category
from linsep.recipe.words import join_words, list_subwords, split_words
from linsep.schemas.recipe import TextScheme


@dataclass(frozen=True)
class TermCounts:
    terms: Sequence[str]
    counts: sparse.csr_array
    """(texts, terms): how often each text has each term."""


class Corpus:
    """The terms of some distinct texts. Each kind of term is counted when it is first needed."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._words, self._word_indices, self._text_starts = _index_terms(list(map(split_words, texts)))

    @cached_property
    def words(self) -> TermCounts:
        return TermCounts(self._words, _count_terms(self._word_indices, self._text_starts, len(self._words)))

    @cached_property
    def word_pairs(self) -> TermCounts:
        lengths = np.diff(self._text_starts)
        has_successor = np.ones(len(self._word_indices), bool)
        has_successor[self._text_starts[1:][lengths > 0] - 1] = False
        firsts = np.flatnonzero(has_successor)
        word_count = max(len(self._words), 1)
        keys, pair_indices = np.unique(
            self._word_indices[firsts] * word_count + self._word_indices[firsts + 1], return_inverse=True
        )
        first_words, second_words = (map(self._words.__getitem__, part.tolist()) for part in divmod(keys, word_count))
        text_starts = np.append(0, np.cumsum(np.maximum(lengths - 1, 0)))
        return TermCounts(
            list(map(join_words, first_words, second_words, strict=True)),
            _count_terms(pair_indices, text_starts, len(keys)),
        )

    @cached_property
    def subwords(self) -> TermCounts:
        subwords, indices, word_starts = _index_terms(list(map(list_subwords, self._words)))
        return TermCounts(subwords, self.words.counts @ _count_terms(indices, word_starts, len(subwords)))


@dataclass(frozen=True)
class TextColumn:
    corpus: Corpus
    codes: Indices
    """Each row's text in `corpus`."""
    scheme: TextScheme

    @classmethod
    def from_raw_column(cls, column: DictionaryColumn, scheme: TextScheme) -> Self:
        return cls(Corpus(map(format_text, column.values)), column.codes, scheme)

    def list_term_counts(self) -> list[TermCounts]:
        """Return the counts of the kinds of term that `scheme` uses."""
        corpus = self.corpus
        if self.scheme == "rates":
            return [corpus.words]
        return [corpus.words, corpus.word_pairs, *([corpus.subwords] if self.scheme == "subwords" else [])]

    def count_values(self) -> int:
        """Return an upper bound on the number of nonzero features in all the rows."""
        term_counts = sum(np.diff(part.counts.indptr) for part in self.list_term_counts())
        return int(np.maximum(term_counts, 1)[self.codes].sum())

    def take_rows(self, rows: Indices) -> Self:
        return replace(self, codes=self.codes[rows])


def format_text(value: object) -> str:
    """Return the text of a cell. That of a missing value, None, is empty."""
    if value is None:
        return ""
    return value if isinstance(value, str) else format_category(value)


def _index_terms(sequences: Sequence[Sequence[str]]) -> tuple[list[str], Indices, Indices]:
    """Return the distinct terms, the index in those of each term of `sequences`, and the start of each sequence."""
    starts = np.append(0, np.cumsum(np.fromiter(map(len, sequences), np.intp, len(sequences))))
    index_by_term = dict(zip(dict.fromkeys(chain.from_iterable(sequences)), count()))
    indices = np.fromiter(map(index_by_term.__getitem__, chain.from_iterable(sequences)), np.intp, starts[-1])
    return list(index_by_term), indices, starts


def _count_terms(indices: Indices, starts: Indices, term_count: int) -> sparse.csr_array:
    counts = sparse.csr_array((np.ones(len(indices)), indices, starts), (len(starts) - 1, term_count), copy=True)
    counts.sum_duplicates()
    return counts
