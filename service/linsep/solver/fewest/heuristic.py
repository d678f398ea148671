"""The primal heuristic: iterated local search from a pool of the best hyperplanes so far."""

from dataclasses import dataclass

import numpy as np

from linsep.numerics.arrays import Indices, Mask, Matrix, Vector
from linsep.numerics.floats import find_smallest
from linsep.solver.context import SolveContext
from linsep.solver.fewest import work
from linsep.solver.fewest.counting import ErrorCounter, normalize_rows
from linsep.solver.fewest.local_search import LocalSearch
from linsep.solver.problem import Hyperplane

# The pool keeps this many hyperplanes, to escape local minima. A round also moves this many at once.
POOL_SIZE = 8
# Two hyperplanes are in one basin if their predictions differ on at most this fraction of their error count.
SAME_BASIN_FRACTION = 0.05
# The band is the rows on which the sigmoid is steep, so a smaller band approximates the 0-1 loss more closely.
# A descent densifies this many rows for each row in its first band.
ROWS_PER_BAND_ROW = 4
MIN_DENSE_ROWS = 400
MAX_DENSE_VALUES = 500_000
# A band of more rows than this is first shrunk on a single hyperplane, by this factor in this many steps at a time.
MAX_FINE_BAND_SIZE = 400
COARSE_SHRINK_FACTOR = 4
COARSE_STEP_COUNT = 12
# A Newton step is quadratic in the number of columns, so a round optimizes a random block of at most this many.
MAX_BLOCK_COLUMNS = 120
# Each round draws its parameters from these ranges, since no single setting suits all data.
STEP_COUNT_RANGE = (8, 28)
STEP_LENGTH_RANGE = (1.0, 2.2)
FINAL_BAND_ROWS_PER_COLUMN_RANGE = (0.1, 0.6)
# A perturbation of 1 makes the costs so uneven that the effective sample size is about the number of columns.
PERTURBATION_RANGE = (0.0, 1.1)
# A round ends with this many line searches, on the rows nearest to the hyperplane.
LINE_COUNT = 12
LINE_SEARCH_ROWS_PER_COLUMN = 6
LINE_SEARCH_EXTRA_ROWS = 120


@dataclass(frozen=True, eq=False)
class Candidate:
    hyperplane: Hyperplane
    misclassified: Mask
    errors: int
    """The total weight of the `misclassified` rows, in the counter's integer weights."""


class IteratedLocalSearch:
    """The pool of hyperplanes. Each `run_round` tries to improve it, and adds its estimated cost to `work`."""

    def __init__(self, counter: ErrorCounter, random: np.random.Generator) -> None:
        self._counter = counter
        self._random = random
        self._pool: list[Candidate] = []
        """Sorted by errors."""
        self.work = 0.0
        # The two constant classifiers.
        for b in (1.0, -1.0):
            self.add_candidate(Hyperplane(np.zeros(len(counter.directions)), b))

    @property
    def incumbent(self) -> Candidate:
        return self._pool[0]

    def add_candidate(self, hyperplane: Hyperplane) -> None:
        """Replace the pool's members in the same basin with `hyperplane`, unless one of them has fewer errors."""
        candidate = self._evaluate_hyperplane(hyperplane)
        max_distance = SAME_BASIN_FRACTION * np.count_nonzero(candidate.misclassified)
        neighbors = [
            member
            for member in self._pool
            if np.count_nonzero(member.misclassified != candidate.misclassified) <= max_distance
        ]
        if all(candidate.errors <= neighbor.errors for neighbor in neighbors):
            others = [member for member in self._pool if member not in neighbors]
            self._pool = sorted([*others, candidate], key=lambda member: member.errors)[:POOL_SIZE]

    def run_round(self, context: SolveContext) -> None:
        """Perturb a member of the pool, descend on a shrinking sigmoid, refine by line search, and add the result."""
        random = self._random
        points = self._counter.problem.points
        block = _CoordinateBlock(self._counter, self._choose_start(), random)
        w = block.start
        dimension = len(w)
        self.work += work.estimate_search_round(points)

        band_size = np.exp(random.uniform(np.log(min(dimension, len(points) / 4)), np.log(len(points) / 2)))
        while band_size > MAX_FINE_BAND_SIZE:
            band_sizes = np.geomspace(band_size, band_size / COARSE_SHRINK_FACTOR, COARSE_STEP_COUNT)
            w = self._run_perturbed_descent(block, w, 1, band_sizes, context)[0]
            band_size /= COARSE_SHRINK_FACTOR
        final_band_size = dimension * random.uniform(*FINAL_BAND_ROWS_PER_COLUMN_RANGE)
        band_sizes = np.geomspace(band_size, final_band_size, random.integers(*STEP_COUNT_RANGE))
        w = block.select_best(self._run_perturbed_descent(block, w, POOL_SIZE, band_sizes, context))

        search = block.build_local_search(w, LINE_SEARCH_ROWS_PER_COLUMN * dimension + LINE_SEARCH_EXTRA_ROWS)
        self.work += work.estimate_line_searches(LINE_COUNT, POOL_SIZE, *search.G.shape)
        W = search.run_line_searches(np.tile(w, (POOL_SIZE, 1)), LINE_COUNT, random, context)
        self.add_candidate(block.unscale_hyperplane(block.select_best(np.vstack([W, w]))))

    def _evaluate_hyperplane(self, hyperplane: Hyperplane) -> Candidate:
        misclassified = self._counter.find_misclassified(hyperplane)
        return Candidate(hyperplane, misclassified, int(self._counter.weights[misclassified].sum()))

    def _choose_start(self) -> Hyperplane:
        """Draw a nonconstant member of the pool, the better ones more often. If there is none, draw a new one."""
        nonconstant = [member.hyperplane for member in self._pool if member.hyperplane.a.any()]
        if nonconstant:
            return nonconstant[int(len(nonconstant) * self._random.random() ** 2)]
        columns = self._counter.columns
        a = self._random.standard_normal(len(columns))
        a = np.where(a * self._counter.directions[columns] < 0, -a, a)
        return self._counter.unscale_hyperplane(np.append(a, 0), columns)

    def _run_perturbed_descent(
        self, block: _CoordinateBlock, w: Vector, copy_count: int, band_sizes: Vector, context: SolveContext
    ) -> Matrix:
        """Descend from `copy_count` copies of `w`, with one Newton step for each of `band_sizes`.

        For the first third of the steps, each copy has its own lognormal cost factors. Return the final iterates, shape
        (copy_count, len(w)).
        """
        random = self._random
        target_row_count = max(MIN_DENSE_ROWS, int(ROWS_PER_BAND_ROW * band_sizes[0]))
        search = block.build_local_search(w, target_row_count)
        row_count, dimension = search.G.shape
        self.work += work.estimate_newton_descent(len(band_sizes), copy_count, row_count, dimension)
        # If the rows were subsampled, the bands shrink in proportion.
        band_sizes = band_sizes * row_count / min(target_row_count, len(self._counter.rows))
        perturbed_sizes, final_sizes = np.split(band_sizes, [len(band_sizes) // 3])
        deviations = random.uniform(*PERTURBATION_RANGE, (copy_count, 1)) * np.sqrt(np.log1p(row_count / dimension))
        perturbed_costs = search.costs * np.exp(deviations * random.standard_normal((copy_count, row_count)))
        step_length = random.uniform(*STEP_LENGTH_RANGE)
        W = search.run_newton(np.tile(w, (copy_count, 1)), perturbed_costs, perturbed_sizes, step_length, context)
        return search.run_newton(W, search.costs, final_sizes, step_length, context)


class _CoordinateBlock:
    """The variables of one round: the scaled weights of a block of columns, and the intercept.

    If columns lie outside the block, a last variable multiplies their combined contribution to the score.
    """

    def __init__(self, counter: ErrorCounter, hyperplane: Hyperplane, random: np.random.Generator) -> None:
        self._counter = counter
        self._random = random
        self._columns = counter.columns
        is_partial = len(counter.columns) > MAX_BLOCK_COLUMNS
        if is_partial:
            self._columns = np.sort(random.choice(counter.columns, MAX_BLOCK_COLUMNS, replace=False))
        self.start = counter.scale_hyperplane(hyperplane, self._columns)
        self._directions = np.append(counter.directions[self._columns], 0)
        self._remainder: Hyperplane | None = None
        """The centered and scaled score of the columns outside the block, if there are any."""
        if is_partial:
            self._append_remainder(hyperplane)

    def _append_remainder(self, hyperplane: Hyperplane) -> None:
        """Add the variable for the columns outside the block, whose combined score is centered and scaled."""
        problem = self._counter.problem
        a = hyperplane.a.copy()
        a[self._columns] = 0
        scores = problem.points @ a
        center = float(np.median(scores))
        scale = float(np.abs(scores - center).mean()) or 1.0
        self._remainder = Hyperplane(a / scale, center / scale)
        self._remainder_margins = problem.signs * (scores - center) / scale
        self.start[-1] += center
        self.start = np.append(self.start, scale)
        self._directions = np.append(self._directions, 1)

    def unscale_hyperplane(self, w: Vector) -> Hyperplane:
        block = self._counter.unscale_hyperplane(w[: len(self._columns) + 1], self._columns)
        if self._remainder is None:
            return block
        return Hyperplane(block.a + w[-1] * self._remainder.a, block.b + w[-1] * self._remainder.b)

    def select_best(self, W: Matrix) -> Vector:
        """Return the row of W with the least 0-1 loss on all rows."""
        problem = self._counter.problem
        hyperplanes = [self.unscale_hyperplane(w) for w in W]
        A = np.array([hyperplane.a for hyperplane in hyperplanes])
        scores = (problem.points @ A.T).T - [[hyperplane.b] for hyperplane in hyperplanes]
        misclassified = ~(scores * problem.signs > 0)
        best: Vector = W[np.argmin(misclassified @ problem.costs)]
        return best

    def build_local_search(self, w: Vector, row_count: int) -> LocalSearch:
        """Densify the `row_count` rows nearest to the hyperplane, or a sample of them within MAX_DENSE_VALUES."""
        problem = self._counter.problem
        rows: Indices = find_smallest(np.abs(problem.compute_margins(self.unscale_hyperplane(w))), row_count)
        if len(rows) * len(w) > MAX_DENSE_VALUES:
            rows = self._random.choice(rows, MAX_DENSE_VALUES // len(w), replace=False)
        G = self._counter.build_constraints(rows, self._columns)
        if self._remainder is not None:
            G = np.column_stack([G, self._remainder_margins[rows]])
        return LocalSearch(normalize_rows(G), problem.costs[rows], self._directions)
