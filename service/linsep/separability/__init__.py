"""Decides whether classes are linearly separable, and their kind of separation if they are not.

`solver` supplies candidate certificates, and `proof` checks them.
"""

from linsep.separability.analysis import SeparationAnalysis, SeparationKind, analyze_separation
from linsep.separability.batch import DecidedProblem, decide_batch
from linsep.separability.decision import decide_separability, is_separable
from linsep.separability.hyperplanes import snap_coefficients
from linsep.separability.joint import JointVerdict, decide_joint_separability
from linsep.separability.multinomial import ClassSeparation, analyze_class_separation
from linsep.separability.quasi_complete import QuasiSeparation
from linsep.separability.reconciliation import reconcile_optimum, reconcile_reduced_optimum
from linsep.separability.redundancy import ReducedProblem
from linsep.separability.single_features import ClassRanges, Cuts, find_separating_cuts
from linsep.separability.stages import find_certificate
from linsep.separability.verdict import Verdict, Witness

__all__ = [
    "ClassRanges",
    "ClassSeparation",
    "Cuts",
    "DecidedProblem",
    "JointVerdict",
    "QuasiSeparation",
    "ReducedProblem",
    "SeparationAnalysis",
    "SeparationKind",
    "Verdict",
    "Witness",
    "analyze_class_separation",
    "analyze_separation",
    "decide_batch",
    "decide_joint_separability",
    "decide_separability",
    "find_certificate",
    "find_separating_cuts",
    "is_separable",
    "reconcile_optimum",
    "reconcile_reduced_optimum",
    "snap_coefficients",
]
