"""Decides whether logistic regression has finite estimates, with any number of classes (Albert and Anderson 1984).

Each class has a linear score. The classes are completely separated if some scores rank every row's own class strictly
first, and quasi-completely if some never rank it below another and rank it above one somewhere. That is a two-class
problem with no intercept, and one row for each point and other class. It is large, so smaller problems are tried first.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np

from linsep.numerics.arrays import Indices, Mask
from linsep.numerics.spans import find_independent_columns
from linsep.points import KeslerRows, Points
from linsep.separability.analysis import SeparationKind, analyze_separation
from linsep.separability.decision import build_robust_problem
from linsep.separability.joint import JointVerdict, decide_joint_separability
from linsep.separability.quotient import Quotient
from linsep.separability.single_features import find_separating_cuts
from linsep.solver import MulticlassProblem, RobustScaler, SolveContext

# The joint problem of all classes is built as a matrix of at most this many cells.
MAX_JOINT_CELLS = 30_000_000
# A sample of this many rows per feature nearly always has the span of all rows.
SPANNING_ROWS_PER_FEATURE = 4

Group = frozenset[int]
"""Classes whose scores must be equal in any separation."""


@dataclass(frozen=True)
class ClassSeparation:
    kind: SeparationKind | None
    """Finite estimates exist exactly if it is overlap. None if the margin is too small, or the problem too large."""
    diverging: Indices = field(default_factory=lambda: np.empty(0, dtype=np.intp))
    """Features whose coefficients can diverge together. The set need not be maximal."""


def analyze_class_separation(
    points: Points,
    codes: Indices,
    context: SolveContext,
    intercept: bool = True,
    known_kinds: Mapping[tuple[int, int], SeparationKind | None] | None = None,
    joint_verdict: JointVerdict | None = None,
) -> ClassSeparation:
    """Every code from 0 to the maximum must have rows. `known_kinds` and `joint_verdict` are earlier results."""
    with context.record_step("separation-of-classes"):
        return _MultinomialAnalyzer(points, codes, intercept, context, known_kinds or {}).analyze_classes(joint_verdict)


class _MultinomialAnalyzer:
    def __init__(
        self,
        points: Points,
        codes: Indices,
        intercept: bool,
        context: SolveContext,
        known_kinds: Mapping[tuple[int, int], SeparationKind | None],
    ) -> None:
        self._points = points
        self._codes = codes
        self._intercept = intercept
        self._context = context
        self._classes = [Group([code]) for code in range(int(codes.max()) + 1)]
        self._pair_cache = {
            frozenset(Group([code]) for code in pair): ClassSeparation(kind) for pair, kind in known_kinds.items()
        }

    def analyze_classes(self, joint_verdict: JointVerdict | None) -> ClassSeparation:
        cuts = find_separating_cuts(self._points, self._codes, len(self._classes), self._intercept)
        separating_features = np.unique(cuts.features)
        pair_kinds = (self._analyze_pair(*pair).kind for pair in combinations(self._classes, 2))
        first_incomplete_kind = next((kind for kind in pair_kinds if kind != "complete"), "complete")
        if first_incomplete_kind is None:
            return ClassSeparation(None)
        if first_incomplete_kind == "complete" and len(self._classes) == 2:
            result = self._analyze_pair(*self._classes)
        elif first_incomplete_kind == "complete":
            result = self._analyze_jointly(self._classes, joint_verdict)
        elif len(separating_features):
            result = ClassSeparation("quasi-complete")
        else:
            result = self._analyze_groups(self._merge_overlapping_classes())
        return ClassSeparation(result.kind, separating_features) if len(separating_features) else result

    def _analyze_jointly(self, groups: list[Group], verdict: JointVerdict | None = None) -> ClassSeparation:
        """Return the kind of separation of `groups`, each of which has one score. `verdict` is theirs, if known."""
        problem = MulticlassProblem(self._points, self._compute_group_codes(groups), len(groups), self._intercept)
        verdict = verdict or decide_joint_separability(problem, self._context)
        if verdict.scores is not None:
            return ClassSeparation("complete", np.flatnonzero(np.ptp(verdict.scores.a, axis=0)))
        if verdict.witness is None:
            self._context.deadline.check_expired()
            return ClassSeparation(None)
        involved = np.union1d(problem.codes[verdict.witness.rows], verdict.witness.rivals).tolist()
        if len(verdict.witness.rows) <= replace(problem, class_count=len(involved)).dimension:
            return self._analyze_kesler_problem(groups)
        # The witness spans all differences of these groups' scores, so they must be equal.
        merged = Group().union(*(groups[index] for index in involved))
        return self._analyze_groups([merged, *(group for group in groups if not group <= merged)])

    def _compute_group_codes(self, groups: list[Group]) -> Indices:
        """Return the index in `groups` of each row's class."""
        group_indices = np.empty(len(self._classes), dtype=np.intp)
        for index, group in enumerate(groups):
            group_indices[list(group)] = index
        return group_indices[self._codes]

    def _analyze_groups(self, groups: list[Group]) -> ClassSeparation:
        """The classes are not jointly separable, so any separation of `groups` is quasi-complete."""
        if len(groups) == 1:
            return ClassSeparation("overlap")
        for group in groups:
            result = self._analyze_one_vs_rest(group)
            if result.kind in ("complete", "quasi-complete"):
                return ClassSeparation("quasi-complete", result.diverging)
        if len(groups) > 2:
            result = self._analyze_jointly(groups)
        return ClassSeparation("quasi-complete", result.diverging) if result.kind == "complete" else result

    def _merge_overlapping_classes(self) -> list[Group]:
        """If two groups overlap, their scores are equal on all their rows, and so on the span of those rows."""
        groups = self._classes
        overlapping_pairs = [pair for pair, result in self._pair_cache.items() if result.kind == "overlap"]
        for pair in overlapping_pairs:
            first, second = (next(group for group in groups if member <= group) for member in pair)
            if first != second and self._has_full_span(Group().union(*pair)):
                groups = [first | second, *(group for group in groups if group not in (first, second))]
        while merged := self._find_mergeable_pair(groups):
            groups = [merged, *(group for group in groups if not group <= merged)]
        return groups

    def _find_mergeable_pair(self, groups: list[Group]) -> Group | None:
        """Return the union of the first two groups whose scores must be equal on every row."""
        for first, second in combinations(groups, 2):
            if self._analyze_pair(first, second).kind == "overlap" and self._has_full_span(first | second):
                return first | second
        return None

    def _has_full_span(self, group: Group) -> bool:
        """Return whether every row is in the span of the rows of `group`, which is affine if there is an intercept."""
        points = self._points
        if not points.can_densify:
            return False
        rows = np.flatnonzero(np.isin(self._codes, list(group)))
        scaler = RobustScaler.fit(points)
        center = scaler.center if self._intercept else np.zeros(points.feature_count)
        dimension = points.feature_count + 1 if self._intercept else points.feature_count
        for sample in (rows[:: 1 + len(rows) // (SPANNING_ROWS_PER_FEATURE * dimension)], rows):
            scaled = points.take_rows(sample).rescale_columns(scaler.scale, center).to_array()
            constant = np.full(len(sample), 1.0 if self._intercept else 0.0)
            basis_rows = sample[find_independent_columns(np.vstack([scaled.T, constant]))]
            if len(basis_rows) == dimension:
                return True
        if not self._intercept:
            basis_rows = np.append(basis_rows, len(points))
            points = points.to_signed_with_origin(np.ones(len(points)))
        quotient, _ = Quotient.from_rows(points, np.ones(len(points)), basis_rows)
        return not len(quotient.rows)

    def _analyze_one_vs_rest(self, group: Group) -> ClassSeparation:
        return self._analyze_pair(group, Group().union(*self._classes) - group)

    def _analyze_pair(self, first: Group, second: Group) -> ClassSeparation:
        pair = frozenset([first, second])
        if pair not in self._pair_cache:
            rows = np.flatnonzero(np.isin(self._codes, list(first | second)))
            points = self._points if len(rows) == len(self._codes) else self._points.take_rows(rows)
            is_positive = np.isin(self._codes[rows], list(first))
            self._pair_cache[pair] = self._analyze_binary(points, is_positive, self._intercept)
        return self._pair_cache[pair]

    def _analyze_binary(self, points: Points, is_positive: Mask, intercept: bool) -> ClassSeparation:
        analysis = analyze_separation(build_robust_problem(points, is_positive, intercept), self._context)
        if analysis.kind is None:
            self._context.deadline.check_expired()
        hyperplane = analysis.quasi.direction if analysis.quasi else analysis.verdict.hyperplane
        if hyperplane is None:
            return ClassSeparation(analysis.kind)
        return ClassSeparation(analysis.kind, np.flatnonzero(hyperplane.a))

    def _analyze_kesler_problem(self, groups: list[Group]) -> ClassSeparation:
        """Analyze Kesler's construction, with one row for each point and other group."""
        row_count, feature_count = self._points.shape
        if row_count * (len(groups) - 1) ** 2 * (feature_count + 1) > MAX_JOINT_CELLS:
            return ClassSeparation(None)
        codes = self._compute_group_codes(groups)
        rows, rivals = np.nonzero(codes[:, None] != np.arange(len(groups)))
        # A problem needs both classes. Swapping a row's class and rival negates it, which the negative class undoes.
        is_positive = np.arange(len(rows)) % 2 == 0
        first_codes = np.where(is_positive, codes[rows], rivals)
        second_codes = np.where(is_positive, rivals, codes[rows])
        points = self._points.take_rows(rows)
        kesler_rows = KeslerRows.with_reference_class(points, first_codes, second_codes, self._intercept)
        result = self._analyze_binary(kesler_rows.to_points(), is_positive, intercept=False)
        return ClassSeparation(result.kind, np.setdiff1d(result.diverging % kesler_rows.block_width, [feature_count]))
