"""Writes the verdict on three or more classes jointly, and the notes on how it relates to the pairwise one."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from linsep.errors.messages import format_values
from linsep.model import AdditiveModel
from linsep.recipe.dataset import Dataset
from linsep.reporting.certificates import build_certificate
from linsep.reporting.notes.pairs import add_pair_prefix
from linsep.reporting.notes.verdict import build_verdict_notes
from linsep.schemas.compact import MAX_UNABRIDGED_LENGTH, SparseVector
from linsep.schemas.model import BalancedRivals, Hyperplane, Note, SeparatingScores
from linsep.solver import ClassScores
from linsep.training.analysis.joint import JointFinding, get_joint_answer
from linsep.training.analysis.verdicts import PairVerdict

_UNDECIDED_REASONS = {
    "thin-gap": "the margin is too small for double precision",
    "time-limit": "the time limit expired before a proof was found. Raise time_limit",
    "size-limit": "no such scores were found, and there are too many classes and features to search for a refutation",
}


def write_joint_fields(data: Dataset, joint: JointFinding | None, model: AdditiveModel | None = None) -> dict[str, Any]:
    """Return `jointly_separable` and `joint_certificate`, if there is a verdict. `model` has the served scores."""
    if joint is None:
        return {}
    certificate: object = None
    if isinstance(joint, PairVerdict):
        certificate = build_certificate(data, joint.pair, joint.verdict)
    elif joint.scores is not None:
        certificate = _build_separating_scores(joint.scores, model)
    elif joint.witness is not None:
        certificate = BalancedRivals(
            rows=data.get_input_rows(joint.witness.rows).tolist(),
            rivals=[data.classes[code] for code in joint.witness.rivals.tolist()],
            weights=joint.witness.weights.tolist(),
        )
    return {"jointly_separable": get_joint_answer(joint), "joint_certificate": certificate}


def _build_separating_scores(scores: ClassScores, model: AdditiveModel | None) -> SeparatingScores:
    """A large model does not repeat the coefficients that its `class_scores` have."""
    if model is not None and model.is_linear and model.a.size > MAX_UNABRIDGED_LENGTH:
        coefficients = np.column_stack(scores).ravel()
        indices = np.flatnonzero(coefficients != np.column_stack([model.a, model.b]).ravel())
        if 2 * len(indices) < len(coefficients):
            values = coefficients[indices].tolist()
            return SeparatingScores(
                changes=SparseVector(size=len(coefficients), indices=indices.tolist(), values=values)
            )
    # Adding 0.0 converts -0.0 to 0.0.
    hyperplanes = zip((scores.a + 0.0).tolist(), (scores.b + 0.0).tolist(), strict=True)
    return SeparatingScores(hyperplanes=[Hyperplane(a=a, b=b) for a, b in hyperplanes])


def build_pairwise_notes(
    class_count: int, separable: bool | None, joint: JointFinding | None, degree: int
) -> Iterator[Note]:
    """Say that a true verdict on three or more classes is pairwise, and what is known about them jointly.

    A false verdict needs no note: one inseparable pair refutes joint separability too.
    """
    if class_count < 3 or not separable:
        return
    surface = "hyperplane" if degree == 1 else f"surface of degree {degree}"
    score = "linear score" if degree == 1 else f"polynomial score of degree {degree}"
    machine = f"one {score} for each class, with the highest predicted"
    if joint is None:
        finding = f"That does not imply that {machine}, can classify every row. See jointly_separable in /separability."
    elif not isinstance(joint, PairVerdict) and joint.undecided:
        finding = f"It is unknown whether {machine}, can classify every row: {_UNDECIDED_REASONS[joint.undecided]}."
    elif get_joint_answer(joint):
        finding = f"Since jointly_separable is true, {machine}, can also classify every row."
    else:
        finding = f"Since jointly_separable is false, {machine}, cannot classify every row."
    yield Note(
        code="pairwise-verdict",
        message=f"separable is pairwise: each pair of classes has its own separating {surface}. {finding}",
    )


def build_omitted_pairs_notes(data: Dataset, joint: JointFinding, method: str) -> Iterator[Note]:
    """Yield the notes of a model whose `joint` verdict replaces its list of pairs."""
    if isinstance(joint, PairVerdict):
        yield from add_pair_prefix(data, joint.pair, build_verdict_notes(data, joint, method))
        classes = format_values([data.classes[joint.pair.positive], data.classes[joint.pair.negative]])
        finding = f"that the classes {classes} are not separable, so separable and jointly_separable are false"
    else:
        finding = "that every pair is separable too"
    yield Note(
        code="pairs-omitted",
        message=f"joint_certificate proves {finding}. POST /separability gives the verdict on each pair of classes.",
    )
