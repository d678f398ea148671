"""The loop that row generation and column generation share."""

from collections.abc import Callable

from linsep.numerics.arrays import Indices
from linsep.numerics.floats import merge_indices
from linsep.solver.context import SolveContext


def solve_on_working_set[Result](
    working_set: Indices,
    solve_restricted: Callable[[Indices], Result],
    find_violated: Callable[[Result, Indices], Indices | None],
    context: SolveContext,
) -> Result:
    """Solve on `working_set`, add the indices that `find_violated` returns, and repeat until it returns None."""
    while True:
        context.count_iteration()
        result = solve_restricted(working_set)
        violated = find_violated(result, working_set)
        if violated is None:
            return result
        working_set = merge_indices(working_set, violated)
