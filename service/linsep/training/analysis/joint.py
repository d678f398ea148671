"""The verdicts of a multinomial model: on all its classes jointly, and on each pair where that is needed.

Scores that separate the classes jointly prove every pair separable, and one pair's witness refutes both claims. Only
if neither exists does the pairwise verdict need a certificate for each pair.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import batched
from typing import NamedTuple

import numpy as np

from linsep.errors import TimeLimit
from linsep.model import AdditiveModel
from linsep.numerics.arrays import Indices
from linsep.recipe.dataset import Dataset
from linsep.schemas.options import TwoClassOptions
from linsep.separability import JointVerdict, Verdict, decide_joint_separability
from linsep.solver import ClassScores, MulticlassProblem, SolveContext
from linsep.training.analysis.verdicts import (
    VERDICT_TIME_FRACTION,
    PairVerdict,
    build_verdict_pairs,
    iter_pair_verdicts,
)
from linsep.training.methods.programs.pairs import list_class_pairs

# A multinomial model with more classes lists its pairs only if its verdict needs them.
MAX_CLASSES_WITH_PAIRS = 10
# This many of the most confused pairs are decided before the joint problem, which is much larger.
SCREENED_PAIR_COUNT = 3
# The rows of this many pairs are copied at a time, since the search may stop early.
PAIRS_PER_CHUNK = 64

type JointFinding = JointVerdict | PairVerdict
"""The joint verdict. If some pair of classes is inseparable, it is that pair's."""


class MultinomialVerdicts(NamedTuple):
    pairs: Sequence[PairVerdict]
    """Empty if `joint` implies the pairwise verdict, and there are more than MAX_CLASSES_WITH_PAIRS classes."""
    joint: JointFinding


def get_joint_answer(joint: JointFinding) -> bool | None:
    return False if isinstance(joint, PairVerdict) else joint.separable


def decide_jointly(
    data: Dataset,
    intercept: bool,
    pairs: Sequence[PairVerdict],
    context: SolveContext,
    start: ClassScores | None = None,
) -> JointFinding:
    """Return the joint verdict, given that of every pair. `start` are scores that classify most rows."""
    inseparable = [pair for pair in pairs if pair.verdict.witness]
    if inseparable:
        # An exact witness comes before one that holds only within a rounding.
        return min(inseparable, key=lambda pair: len(pair.verdict.redundant_here))
    for pair in pairs:
        if pair.verdict.undecided:
            return JointVerdict(undecided=pair.verdict.undecided)
    problem = MulticlassProblem(data.points, data.codes, len(data.classes), intercept)
    return decide_joint_separability(problem, context, start)


def decide_multinomial(
    data: Dataset, options: TwoClassOptions, model: AdditiveModel, context: SolveContext
) -> MultinomialVerdicts:
    """`model` was fitted to `data`, and guides the search. What the time limit does not reach is undecided."""
    search = _MultinomialSearch(data, options, model, context)
    with suppress(TimeLimit), context.limit_time(VERDICT_TIME_FRACTION * context.deadline.remaining):
        if len(data.classes) <= MAX_CLASSES_WITH_PAIRS:
            return search.decide_every_pair()
        return search.decide_few_pairs()
    return MultinomialVerdicts(search.list_pair_verdicts(), search.get_finding_after_timeout())


class _MultinomialSearch:
    def __init__(self, data: Dataset, options: TwoClassOptions, model: AdditiveModel, context: SolveContext) -> None:
        self._data = data
        self._options = options
        self._model = model
        self._context = context
        self._start = ClassScores(model.a, model.b) if model.is_linear else None
        self._all_pairs = list_class_pairs(data.classes, options.positive)
        self._decided: dict[tuple[int, int], PairVerdict] = {}

    def decide_every_pair(self) -> MultinomialVerdicts:
        pairs = list(self._decide_pairs(self._all_pairs))
        return MultinomialVerdicts(
            pairs, decide_jointly(self._data, self._options.intercept, pairs, self._context, self._start)
        )

    def decide_few_pairs(self) -> MultinomialVerdicts:
        """Stop at the first certificate that decides both verdicts."""
        ranked_pairs = self._rank_pairs()
        if inseparable := self._find_inseparable_pair(ranked_pairs[:SCREENED_PAIR_COUNT]):
            return MultinomialVerdicts([], inseparable)
        # The rest of the time is for the pairs.
        with self._context.limit_time(VERDICT_TIME_FRACTION * self._context.deadline.remaining):
            joint = decide_jointly(self._data, self._options.intercept, [], self._context, self._start)
        if get_joint_answer(joint):
            return MultinomialVerdicts([], joint)
        if inseparable := self._find_inseparable_pair(ranked_pairs[SCREENED_PAIR_COUNT:]):
            return MultinomialVerdicts([], inseparable)
        return MultinomialVerdicts(self.list_pair_verdicts(), joint)

    def list_pair_verdicts(self) -> list[PairVerdict]:
        """Return the verdict of every pair. One that was not reached is undecided."""
        missing = [classes for classes in self._all_pairs if classes not in self._decided]
        for pair in build_verdict_pairs(self._data, self._options, missing):
            verdict = Verdict(undecided="time-limit")
            self._decided[pair.positive, pair.negative] = PairVerdict(pair, pair.problem, verdict)
        return [self._decided[classes] for classes in self._all_pairs]

    def get_finding_after_timeout(self) -> JointFinding:
        inseparable = (pair for pair in self._decided.values() if pair.verdict.witness)
        return next(inseparable, JointVerdict(undecided="time-limit"))

    def _rank_pairs(self) -> list[tuple[int, int]]:
        """Return the pairs, likeliest to be inseparable first: those that share a point, and then the most confused."""
        data = self._data
        class_count = len(data.classes)

        def count_mismatches(other_codes: Indices) -> Indices:
            cells = data.codes * class_count + other_codes
            counts = np.bincount(cells, minlength=class_count**2).reshape(class_count, class_count)
            pair_counts: Indices = (counts + counts.T)[*np.transpose(self._all_pairs)]
            return pair_counts

        confusions = count_mismatches(self._model.compute_scores(data.points).argmax(axis=1))
        first_rows = data.points.first_occurrences
        conflicts = count_mismatches(data.codes if first_rows is None else data.codes[first_rows])
        return [self._all_pairs[index] for index in np.lexsort((-confusions, -conflicts)).tolist()]

    def _find_inseparable_pair(self, class_pairs: Sequence[tuple[int, int]]) -> PairVerdict | None:
        return next((pair for pair in self._decide_pairs(class_pairs) if pair.verdict.witness), None)

    def _decide_pairs(self, class_pairs: Sequence[tuple[int, int]]) -> Iterator[PairVerdict]:
        for chunk in batched(class_pairs, PAIRS_PER_CHUNK, strict=False):
            pairs = build_verdict_pairs(self._data, self._options, chunk)
            for classes, pair_verdict in zip(chunk, iter_pair_verdicts(self._data, pairs, self._context), strict=True):
                self._decided[classes] = pair_verdict
                yield pair_verdict
