"""Best-first branch and bound. A node is bounded by a packing of IISs, and branches on whether one row is correct.

Every hyperplane misclassifies a row of each IIS. So values y_S >= 0 on IISs S, whose sum over the IISs that contain a
row is at most its cost, give the lower bound sum_S y_S on the errors. `nodes.py` defines the row indices and the units
of errors, and `work.py` the work that the generators yield.
"""

import heapq
import math
from collections.abc import Generator, Iterator
from itertools import count

import numpy as np

from linsep.numerics.arrays import Indices
from linsep.numerics.floats import find_smallest
from linsep.solver.context import SolveContext
from linsep.solver.fewest import work
from linsep.solver.fewest.counting import ErrorCounter
from linsep.solver.fewest.heuristic import IteratedLocalSearch
from linsep.solver.fewest.nodes import InfeasibilityCheck, Leaf, Node, Subproblem, compute_leaf_size, round_up_bound
from linsep.solver.fewest.packing import ColumnPool, Packing

# At most this many values are densified. The correct rows with the largest margins are omitted.
MAX_DENSE_VALUES = 2_000_000
# An IIS has a row for each feature. With more features, each takes seconds to find, and the bound hardly rises.
MAX_FEATURES = 300
# A packing slows down with the number of rows in its IISs. If that may exceed both limits, the rows are partitioned.
TARGET_PARTITION_ROWS = 1500
MIN_PARTITION_ROWS_PER_FEATURE = 40
# Column generation stalls once this many rounds close less than this fraction of the gap, or of the mean row cost.
STALL_ROUNDS = 2
MIN_RELATIVE_PROGRESS = 0.15
# The root gets more rounds, since it warm-starts every other node.
ROOT_STALL_ROUNDS = 6
# If every price is 0 or 1, this fractionality of the 1s selects one of them to branch on.
BRANCHING_TIE_BREAK = 1e-3


class BranchAndBound:
    """The search tree. Its upper bound is the incumbent of `heuristic`, to which it also adds candidates.

    `is_infeasible` is the exact check of an IIS. The certificate holds at most `max_certificate_size` numbers.
    """

    def __init__(
        self,
        counter: ErrorCounter,
        heuristic: IteratedLocalSearch,
        is_infeasible: InfeasibilityCheck,
        max_certificate_size: int,
        random: np.random.Generator,
    ) -> None:
        self._counter = counter
        self._heuristic = heuristic
        self._is_infeasible = is_infeasible
        self._random = random
        self._remaining_size = max_certificate_size
        """How many more numbers the certificate may hold."""
        self._root = Node()
        self._insertion_order = count()
        self._open_nodes: list[tuple[int, float, int, Node]] = []
        """A heap of the leaves, by bound."""
        self._push_node(self._root)
        self._root_packings: list[tuple[Subproblem, Packing]] = []
        """One for each partition of the rows, until the root is solved."""
        self._root_leaves: dict[int, tuple[Leaf, float]] = {}
        """By the index of a partition, its certified packing and that packing's objective."""
        self._root_scale = self._upper_bound
        """The cost scale of the root's packings: the incumbent's errors when they were created."""

    @property
    def lower_bound(self) -> int:
        """The least bound of any leaf, in the counter's integer weights."""
        return self._best_node.bound

    @property
    def estimated_lower_bound(self) -> int:
        """`lower_bound`, or that of the root's packings before they are certified."""
        objective = sum(packing.objective for _, packing in self._root_packings)
        return max(self.lower_bound, round_up_bound(objective, self._root_scale))

    @property
    def is_partitioned(self) -> bool:
        """If so, there are too many errors for the gap to close, and the root is not branched on."""
        return len(self._root_packings) > 1

    @property
    def _best_node(self) -> Node:
        return self._open_nodes[0][-1]

    @property
    def _upper_bound(self) -> int:
        return self._heuristic.incumbent.errors

    def iterate_steps(self, context: SolveContext) -> Iterator[float]:
        """Yield the work of each step, until the bound can rise no further or the certificate is full."""
        if len(self._counter.columns) > MAX_FEATURES:
            return
        yield from self._solve_root(context)
        (subproblem, packing), *other_partitions = self._root_packings
        self.certify_root(context)
        self._root_packings = []
        if not other_partitions:
            self._choose_branching_row(subproblem, self._root, packing)
            yield from self._branch_on_nodes(subproblem, context)

    def certify_root(self, context: SolveContext) -> None:
        """Put the root's packings, as far as they are solved, in the certificate. Each replaces its weaker version."""
        root = self._root
        for index, (subproblem, packing) in enumerate(self._root_packings):
            old_leaf, old_objective = self._root_leaves.get(index, ([], 0.0))
            if packing.objective <= old_objective:
                continue
            max_size = self._remaining_size + compute_leaf_size(old_leaf)
            leaf, objective = subproblem.certify_packing(root, packing, self._root_scale, context, max_size)
            if objective <= old_objective:
                continue
            self._root_leaves[index] = (leaf, objective)
            self._remaining_size = max_size - compute_leaf_size(leaf)
            root.leaf = [entry for partition_leaf, _ in self._root_leaves.values() for entry in partition_leaf]
            root.fractional_bound = sum(value for _, value in self._root_leaves.values())
            root.bound = round_up_bound(root.fractional_bound, self._root_scale)

    def build_certificate(self) -> list[int | Leaf]:
        """Return the tree in preorder, pruned at each node whose own bound reaches the global one.

        An integer is a branching row. The subtree in which that row is correct follows it, and then the other one.
        """
        certificate: list[int | Leaf] = []
        bound = min(self.lower_bound, self._upper_bound)
        stack = [self._root]
        while stack:
            node = stack.pop()
            if node.children is None or node.bound >= bound:
                certificate.append(node.leaf)
            else:
                certificate.append(node.original_branching_row)
                stack += reversed(node.children)
        return certificate

    def _push_node(self, node: Node) -> None:
        heapq.heappush(self._open_nodes, (node.bound, node.fractional_bound, next(self._insertion_order), node))

    def _solve_root(self, context: SolveContext) -> Iterator[float]:
        """Run column generation on each partition of the rows, round-robin."""
        self._root_scale = self._upper_bound
        unfinished = []
        for rows in self._partition_rows():
            subproblem = Subproblem(self._counter, rows, self._is_infeasible)
            packing = subproblem.create_packing(self._root, self._root_scale)
            self._root_packings.append((subproblem, packing))
            rounds = self._solve_packing(subproblem, self._root, packing, self._root_scale, ROOT_STALL_ROUNDS, context)
            unfinished.append(rounds)
            yield next(rounds, 0.0)
        while unfinished:
            for rounds in list(unfinished):
                round_work = next(rounds, None)
                if round_work is None:
                    unfinished.remove(rounds)
                yield round_work or 0.0

    def _partition_rows(self) -> list[Indices]:
        """Return random disjoint sets of rows, each by decreasing margin, since pricing prefers the later rows."""
        margins = self._counter.problem.compute_margins(self._heuristic.incumbent.hyperplane)
        dimension = len(self._counter.columns) + 1
        max_row_count = MAX_DENSE_VALUES // dimension
        misclassified = self._random.permutation(np.flatnonzero(margins <= 0))[: max_row_count // 2]
        correct = np.flatnonzero(margins > 0)
        correct = correct[find_smallest(margins[correct], max_row_count - len(misclassified))]
        rows = np.append(misclassified, self._random.permutation(correct))
        # An estimate of the rows in a packing: one IIS of about `dimension` rows for each misclassified row.
        rows_in_use = min(len(misclassified) * dimension, len(rows))
        partition_size = max(TARGET_PARTITION_ROWS, MIN_PARTITION_ROWS_PER_FEATURE * dimension)
        partition_count = max(1, rows_in_use // partition_size)
        partitions = (rows[offset::partition_count] for offset in range(partition_count))
        return [partition[np.argsort(-margins[partition])] for partition in partitions]

    def _branch_on_nodes(self, subproblem: Subproblem, context: SolveContext) -> Iterator[float]:
        """Repeatedly replace the node of lowest bound with its two children."""
        while True:
            node = self._best_node
            row = node.branching_row
            if row is None or node.warm_start is None:
                return
            children = (
                Node((*node.correct_rows, row), node.misclassified_rows),
                Node(node.correct_rows, (*node.misclassified_rows, row)),
            )
            yield from self._bound_node(subproblem, children[0], node.warm_start, context)
            # With the row's label flipped, a subsystem that contains it is no longer infeasible.
            yield from self._bound_node(subproblem, children[1], node.warm_start.drop_containing(row), context)
            growth = 1 + sum(compute_leaf_size(child.leaf) for child in children) - compute_leaf_size(node.leaf)
            if growth > self._remaining_size:
                return
            self._remaining_size -= growth
            node.children = children
            node.warm_start = None
            heapq.heappop(self._open_nodes)
            for child in children:
                self._push_node(child)

    def _bound_node(
        self, subproblem: Subproblem, node: Node, warm_start: ColumnPool, context: SolveContext
    ) -> Generator[float]:
        """Set the node's bound, leaf and branching row."""
        cost_scale = self._upper_bound
        node.bound = subproblem.count_fixed_errors(node)
        if node.bound >= cost_scale:
            return
        packing = subproblem.create_packing(node, cost_scale, warm_start)
        yield from self._solve_packing(subproblem, node, packing, cost_scale, STALL_ROUNDS, context)
        node.leaf, objective = subproblem.certify_packing(node, packing, cost_scale, context)
        node.fractional_bound = node.bound / self._root_scale + objective * (cost_scale / self._root_scale)
        node.bound += round_up_bound(objective, cost_scale)
        self._choose_branching_row(subproblem, node, packing)
        yield work.estimate_exact_check(node.leaf)

    def _solve_packing(
        self,
        subproblem: Subproblem,
        node: Node,
        packing: Packing,
        cost_scale: int,
        stall_rounds: int,
        context: SolveContext,
    ) -> Iterator[float]:
        """Generate columns until the node can be pruned, none is found, or the objective stalls."""
        fixed_errors = subproblem.count_fixed_errors(node)
        mean_weight = int(subproblem.weights.sum()) // len(subproblem.weights)
        mean_cost = min(mean_weight, cost_scale) / cost_scale
        objectives = [-math.inf] * stall_rounds
        while fixed_errors + round_up_bound(packing.objective, cost_scale) < self._upper_bound:
            # An objective above this prunes the node, since error counts are integers.
            target_objective = (self._upper_bound - 1 - fixed_errors) / cost_scale
            work_before = packing.work
            found_columns = False
            with context.try_step("iis-packing"):
                context.count_iteration()
                found_columns = packing.generate_columns(self._random, context)
            if not found_columns and packing.dual_hyperplane is not None:
                self._heuristic.add_candidate(subproblem.unscale_hyperplane(packing.dual_hyperplane))
            yield packing.work - work_before
            objectives.append(packing.objective)
            gap = min(target_objective - packing.objective, mean_cost)
            is_stalled = objectives[-1] - objectives[-1 - stall_rounds] <= MIN_RELATIVE_PROGRESS * gap
            # Integral prices may be the errors of a hyperplane, which only exhausting the columns reveals.
            is_integral = np.allclose(packing.prices, packing.prices.round())
            if not found_columns or (is_stalled and not is_integral):
                return

    def _choose_branching_row(self, subproblem: Subproblem, node: Node, packing: Packing) -> None:
        """Most fractional branching: maximize  cost_i price_i (1 - price_i),  unless the node is pruned."""
        if node.bound >= self._upper_bound or not packing.prices.any():
            return
        prices = packing.prices[: len(subproblem.weights)]
        costs = np.minimum(subproblem.weights, self._root_scale) / self._root_scale
        fractionality = prices * (1 + BRANCHING_TIE_BREAK - prices.clip(max=1))
        node.branching_row = int(np.argmax(fractionality * costs.astype(float)))
        node.original_branching_row = int(subproblem.original_rows[node.branching_row])
        node.warm_start = packing.select_promising_columns()
