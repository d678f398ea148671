"""The computations of /separability: each pair's verdict and kind of separation, and those of all classes jointly."""

from collections.abc import Sequence
from dataclasses import dataclass

from linsep.errors import TimeLimit
from linsep.recipe.dataset import Dataset
from linsep.schemas.options import SeparabilityOptions
from linsep.separability import (
    JointVerdict,
    SeparationAnalysis,
    SeparationKind,
    analyze_class_separation,
    analyze_separation,
)
from linsep.solver import SolveContext
from linsep.training.analysis.indeterminate import IndeterminateCoefficients, find_indeterminate_coefficients
from linsep.training.analysis.joint import JointFinding, decide_jointly
from linsep.training.analysis.separating_columns import ColumnSeparation, find_separating_columns
from linsep.training.analysis.verdicts import PairVerdict, build_verdict_pairs, decide_pairs_together
from linsep.training.methods.programs.pairs import ClassPair


@dataclass(frozen=True)
class DatasetSeparation:
    pairs: Sequence[tuple[ClassPair, SeparationAnalysis]]
    indeterminate: Sequence[IndeterminateCoefficients | None]
    """For each of `pairs`."""
    joint: JointFinding | None
    """The verdict on three or more classes jointly."""
    joint_kind: SeparationKind | None
    """The kind of separation of three or more classes jointly. None if it is unknown, or there are two classes."""
    joint_timed_out: bool
    columns: Sequence[ColumnSeparation]


def analyze_dataset(data: Dataset, options: SeparabilityOptions, context: SolveContext) -> DatasetSeparation:
    pairs = [
        (pair, analyze_separation(pair.problem, context, decided))
        for pair, decided in decide_pairs_together(data, build_verdict_pairs(data, options), context)
    ]
    joint = None
    joint_kind = None
    joint_timed_out = False
    if len(pairs) > 1:
        pair_verdicts = [PairVerdict(pair, pair.problem, analysis.verdict) for pair, analysis in pairs]
        joint = decide_jointly(data, options.intercept, pair_verdicts, context)
        joint_verdict = joint if isinstance(joint, JointVerdict) else None
        pair_kinds = {(pair.positive, pair.negative): analysis.kind for pair, analysis in pairs}
        try:
            joint_kind = analyze_class_separation(
                data.points, data.codes, context, options.intercept, pair_kinds, joint_verdict
            ).kind
        except TimeLimit:
            joint_timed_out = True
    columns = list(find_separating_columns(data.drop_products(), options.intercept))
    indeterminate = [find_indeterminate_coefficients(data, options, *pair, context) for pair in pairs]
    return DatasetSeparation(pairs, indeterminate, joint, joint_kind, joint_timed_out, columns)
