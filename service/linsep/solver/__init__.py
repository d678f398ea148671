"""The public interface of the solver: `solve` maps a `Problem` to a `Solution`. docs/solver.md describes the steps.

No verdict relies on the solver. `linsep.separability` treats solutions as candidates, which `linsep.proof` checks.
"""

from linsep.solver.batch import BatchSolution, solve_batch
from linsep.solver.cone_signs import find_sign_changes
from linsep.solver.context import NumericalFailure, Outcome, SolveContext, Step
from linsep.solver.fewest import SearchLimits, minimize_errors
from linsep.solver.highs import release_scheduler
from linsep.solver.hinge.path import compute_path_margins
from linsep.solver.hinge.subsets import SubsetBounds
from linsep.solver.hinge.witness import iter_witness_candidates
from linsep.solver.logistic.dual_ascent import DualAscent
from linsep.solver.logistic.estimable import EstimableBasis
from linsep.solver.logistic.evidence import EvidenceMaximizer, RidgeGroups
from linsep.solver.logistic.grid import AxisPair, Grid
from linsep.solver.logistic.inference import Inference, compute_wald_inference, solve_firth
from linsep.solver.logistic.newton_cg import solve_logistic_path
from linsep.solver.logistic.spectrum import compute_min_eigenvalue
from linsep.solver.logistic.tables import TableFeatures
from linsep.solver.minimax import minimize_one_norm
from linsep.solver.multicategory.perceptron import run_perceptron
from linsep.solver.multicategory.problem import ClassScores, MulticlassProblem
from linsep.solver.multicategory.squared_hinge import SquaredHingeSolution, minimize_squared_hinge
from linsep.solver.presolve import SingletonPresolve
from linsep.solver.problem import Hyperplane, Loss, Problem, Regularizer
from linsep.solver.scaling.scaler import RobustScaler
from linsep.solver.solution import DUALITY_GAP_TOLERANCE, Solution, Status
from linsep.solver.solving import confirm_optimum, solve

__all__ = [
    "DUALITY_GAP_TOLERANCE",
    "AxisPair",
    "BatchSolution",
    "ClassScores",
    "DualAscent",
    "EstimableBasis",
    "EvidenceMaximizer",
    "Grid",
    "Hyperplane",
    "Inference",
    "Loss",
    "MulticlassProblem",
    "NumericalFailure",
    "Outcome",
    "Problem",
    "Regularizer",
    "RidgeGroups",
    "RobustScaler",
    "SearchLimits",
    "SingletonPresolve",
    "Solution",
    "SolveContext",
    "SquaredHingeSolution",
    "Status",
    "Step",
    "SubsetBounds",
    "TableFeatures",
    "compute_min_eigenvalue",
    "compute_path_margins",
    "compute_wald_inference",
    "confirm_optimum",
    "find_sign_changes",
    "iter_witness_candidates",
    "minimize_errors",
    "minimize_one_norm",
    "minimize_squared_hinge",
    "release_scheduler",
    "run_perceptron",
    "solve",
    "solve_batch",
    "solve_firth",
    "solve_logistic_path",
]
