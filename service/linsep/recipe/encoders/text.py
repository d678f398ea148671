"""The encoder of free text."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise, repeat, starmap
from typing import Any, ClassVar, Self

import numpy as np

from linsep.errors import InvalidOption
from linsep.errors.messages import format_value
from linsep.numerics.arrays import Indices, Vector
from linsep.recipe import sql
from linsep.recipe.columns import RawColumns
from linsep.recipe.encoders.base import ColumnEncoder, Point, format_feature_name
from linsep.recipe.matrix_builders import MatrixBuilder
from linsep.recipe.text_column import TextColumn
from linsep.recipe.words import WILDCARD, join_words, list_subwords, split_words
from linsep.schemas.effects import Effect
from linsep.schemas.recipe import TextScheme

NO_WORDS = "(no words)"
"""The term of a text that has none of the others, such as an empty one."""
MAX_TERM_COUNTS: Mapping[TextScheme, int] = frozendict({"words": 50_000, "subwords": 50_000, "rates": 100})
RATE_UNIT = 1000
"""A rate is a number of occurrences in this many words."""
MIN_SINGLE_TEXT_ROWS = 5
"""A term of only one distinct text may be a person's name. It is kept if this many rows have that text."""


@dataclass(frozen=True)
class TextEncoder(ColumnEncoder):
    """One feature for each of `terms`, and a last one for `NO_WORDS`. Other terms are ignored, so no text is unknown.

    With the scheme `rates`, a feature is the word's count in `RATE_UNIT` words. Otherwise it is TF-IDF:
    (1 + log count) * idf, with the subwords and the other terms of a text each scaled to a Euclidean norm of 1.
    """

    name: str
    scheme: TextScheme
    terms: Sequence[str]
    idf: Sequence[float] | None
    """For each of `terms`, 1 + log((1 + rows) / (1 + rows with the term)), rounded. None for rates."""
    fill = None
    notation = None
    requires_text: ClassVar[bool] = True

    @classmethod
    def learn(cls, name: str, columns: RawColumns, weights: Vector | None) -> Self:
        column = columns.texts[name]
        row_counts = np.ones(len(column.codes)) if weights is None else np.maximum(weights, 1)
        terms, frequencies = _select_terms(column, row_counts)
        if column.scheme == "rates":
            return cls(name, column.scheme, terms, None)
        idf = 1 + np.log((1 + row_counts.sum()) / (1 + frequencies))
        return cls(name, column.scheme, terms, np.round(idf, 4).tolist())

    @cached_property
    def features(self) -> list[str]:
        return [format_feature_name(self.name, term) for term in (*self.terms, NO_WORDS)]

    @property
    def indicators(self) -> Mapping[str, int]:
        return {}

    @property
    def numeric_offset(self) -> None:
        return None

    @property
    def has_closed_form_variance(self) -> bool:
        return False

    @cached_property
    def _is_subword(self) -> Indices:
        """For each of `terms`, 1 if it is a subword, and otherwise 0."""
        return np.array([WILDCARD in term for term in self.terms], np.intp)

    @cached_property
    def _offsets(self) -> dict[str, int]:
        return {term: offset for offset, term in enumerate(self.terms)}

    @cached_property
    def _idf(self) -> Vector:
        return np.array(self.idf or ())

    def accepts_text(self, text: str) -> bool:
        return True

    def encode(self, columns: RawColumns, builder: MatrixBuilder, indices: Sequence[int]) -> None:
        column = columns.texts[self.name]
        parts = []
        for part in column.list_term_counts():
            entries = part.counts[column.codes].tocoo()
            offsets = self._find_offsets(part.terms)[entries.col]
            is_known = offsets >= 0
            parts.append((entries.row[is_known], offsets[is_known], entries.data[is_known]))
        rows, offsets, counts = map(np.concatenate, zip(*parts, strict=True))
        lengths = column.corpus.words.counts.sum(axis=1)[column.codes]
        features = np.asarray(indices)
        builder.set_entries(rows, features[offsets], self._compute_features(rows, offsets, counts, lengths))
        empty_rows = np.flatnonzero(np.bincount(rows, minlength=len(lengths)) == 0)
        builder.set_ones(empty_rows, np.full(len(empty_rows), features[-1]))

    def encode_one(self, value: Any, point: Point, indices: Sequence[int]) -> bool:
        if type(value) is not str or not isinstance(point, np.ndarray):
            return False
        words = split_words(value)
        pairs = () if self.scheme == "rates" else starmap(join_words, pairwise(words))
        subwords = map(list_subwords, words) if self.scheme == "subwords" else ()
        counts = Counter(map(self._offsets.get, chain(words, pairs, *subwords)))
        counts.pop(None, None)
        if not counts:
            point[indices[-1]] = 1.0
            return True
        offsets = np.fromiter(counts, np.intp, len(counts))
        values = np.fromiter(counts.values(), np.float64, len(counts))
        lengths = np.array([len(words)])
        point[np.asarray(indices)[offsets]] = self._compute_features(np.zeros_like(offsets), offsets, values, lengths)
        return True

    def _find_offsets(self, terms: Sequence[str]) -> Indices:
        """Return the index in `self.terms` of each of `terms`, or -1."""
        return np.fromiter(map(self._offsets.get, terms, repeat(-1)), np.intp, len(terms))

    def _compute_features(self, rows: Indices, offsets: Indices, counts: Vector, lengths: Vector) -> Vector:
        """Return the features for the `counts` of the terms at `offsets` in `rows`. `lengths` are in words."""
        if self.scheme == "rates":
            rates: Vector = RATE_UNIT * counts / lengths[rows]
            return rates
        values: Vector = (1 + np.log(counts)) * self._idf[offsets]
        blocks = 2 * rows + self._is_subword[offsets]
        values /= np.sqrt(np.bincount(blocks, values * values))[blocks]
        return values

    def build_effect(self, weights: Sequence[float]) -> dict[str, Any]:
        """The terms that raise the score most come first."""
        terms = [*self.terms, NO_WORDS]
        order = np.argsort(-np.asarray(weights), kind="stable").tolist()
        return {"words": {terms[offset]: weights[offset] for offset in order if weights[offset]}}

    def extract_weights(self, effect: Effect) -> list[float]:
        return list(map((effect.words or {}).get, (*self.terms, NO_WORDS), repeat(0.0)))

    def sum_word_contributions(self, offsets: Indices, contributions: Vector) -> dict[str, float]:
        """Sum the `contributions` of one text's features at `offsets` by word, largest magnitude first.

        A subword is divided among the text's words that have it. It keeps its own entry if none of them is a term.
        """
        terms = [self.terms[offset] if offset < len(self.terms) else NO_WORDS for offset in offsets.tolist()]
        words_by_subword = defaultdict(list)
        for term in terms:
            if WILDCARD not in term and " " not in term and self.scheme == "subwords":
                for subword in list_subwords(term):
                    words_by_subword[subword].append(term)
        totals: defaultdict[str, float] = defaultdict(float)
        for term, contribution in zip(terms, contributions.tolist(), strict=True):
            owners = words_by_subword.get(term) or [term]
            for owner in owners:
                totals[owner] += contribution / len(owners)
        return dict(sorted(totals.items(), key=lambda item: -abs(item[1])))

    def render_sql(
        self, weights: Sequence[float], context: sql.Context, missing_score: float | None, unknown_score: float | None
    ) -> sql.Expression:
        raise InvalidOption(
            f"SQL export cannot split the free text in {format_value(self.name)} into words. "
            "Score its rows with /predict, or fit the model again with that column in ignore."
        )


def _select_terms(column: TextColumn, row_counts: Vector) -> tuple[list[str], Vector]:
    """Return the most frequent terms that recur, with the words first, and the number of rows that have each."""
    parts = column.list_term_counts()
    text_rows = np.bincount(column.codes, row_counts, parts[0].counts.shape[0])
    candidates: list[tuple[float, int, str, float]] = []
    for part_index, part in enumerate(parts):
        is_present = part.counts.sign()
        frequencies = text_rows @ is_present
        is_recurring = (np.sign(text_rows) @ is_present > 1) | (frequencies >= MIN_SINGLE_TEXT_ROWS)
        ranks = text_rows @ part.counts if column.scheme == "rates" else frequencies
        indices = np.flatnonzero(is_recurring)
        terms = map(part.terms.__getitem__, indices.tolist())
        # Rounding keeps the order of the rows from breaking a tie.
        candidates += zip((-ranks[indices]).round(6).tolist(), repeat(part_index), terms, frequencies[indices].tolist())
    if len(candidates) > MAX_TERM_COUNTS[column.scheme]:
        candidates = sorted(candidates)[: MAX_TERM_COUNTS[column.scheme]]
    candidates.sort(key=lambda candidate: candidate[1:3])
    return [candidate[2] for candidate in candidates], np.array([candidate[3] for candidate in candidates])
