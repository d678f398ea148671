"""The hyperplane that misclassifies the least weight of rows (maximum feasible subsystem), and a lower bound.

- `counting` evaluates the objective exactly.
- `heuristic` improves the incumbent by iterated local search, with the steps in `local_search`.
- `branch_and_bound` raises the lower bound. Each of its `nodes` solves a `packing` LP by column generation, whose
  columns are irreducible infeasible subsystems (`iis`). The certificate calls an IIS a witness, and its value a share.
- `scheduling` divides the `work` between the heuristic and branch and bound.
"""

from linsep.solver.fewest.scheduling import SearchLimits, minimize_errors

__all__ = ["SearchLimits", "minimize_errors"]
