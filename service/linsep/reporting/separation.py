"""Writes the document of /separability."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from linsep.recipe.dataset import Dataset
from linsep.reporting.certificates import build_certificate, list_redundant_features
from linsep.reporting.columns import write_column_fields
from linsep.reporting.joint import build_pairwise_notes, write_joint_fields
from linsep.reporting.notes.degree import build_degree_notes
from linsep.reporting.notes.hyperplanes import build_equal_means_note, build_last_digits_notes, build_optimality_notes
from linsep.reporting.notes.pairs import add_pair_prefix, limit_repeated_notes
from linsep.reporting.notes.predictions import build_worst_rows_note, rank_worst_rows
from linsep.reporting.notes.verdict import build_verdict_notes
from linsep.reporting.optimum import build_optimum_certificate
from linsep.schemas.answers import PairSeparation, Separability, SeparatingColumn
from linsep.schemas.model import INTERCEPT, Hyperplane, Note
from linsep.schemas.optimum import OptimumCertificate
from linsep.schemas.options import SeparabilityOptions
from linsep.separability import QuasiSeparation, SeparationAnalysis, snap_coefficients
from linsep.solver import DUALITY_GAP_TOLERANCE, Solution
from linsep.training.analysis.indeterminate import IndeterminateCoefficients
from linsep.training.analysis.separating_columns import ColumnSeparation
from linsep.training.analysis.separation import DatasetSeparation
from linsep.training.analysis.verdicts import PairVerdict, combine_verdicts
from linsep.training.methods.programs.equal_means import has_equal_means
from linsep.training.methods.programs.pairs import ClassPair

# With word counts, most columns occur in one class only. Those that determine the most rows are listed.
MAX_SEPARATING_COLUMNS = 1000


def build_separability_document(
    data: Dataset, options: SeparabilityOptions, separation: DatasetSeparation
) -> Separability:
    pairs = []
    notes = []
    for (pair, analysis), indeterminate in zip(separation.pairs, separation.indeterminate, strict=True):
        pairs.append(_build_pair(data, pair, analysis, indeterminate))
        notes += add_pair_prefix(data, pair, _build_pair_notes(data, pair, analysis))

    # With two classes, the fields of the only pair are at the top level. With more, most of those are null.
    fields = dict(pairs[0])
    del fields["negative"]
    if len(pairs) > 1:
        verdicts = [analysis.verdict for _, analysis in separation.pairs]
        separable = combine_verdicts(verdicts)
        notes += _build_joint_notes(separation)
        notes += build_pairwise_notes(len(data.classes), separable, separation.joint, options.degree)
        fields = dict.fromkeys(fields) | {
            "separable": separable,
            "separation": separation.joint_kind,
            "redundant": list_redundant_features(data, verdicts),
            "pairs": pairs,
        }
    inseparable_problems = (pair.problem for pair, analysis in separation.pairs if analysis.verdict.witness)
    notes += build_degree_notes(data, options, inseparable_problems)
    return Separability(
        **fields,
        **write_joint_fields(data, separation.joint),
        **write_column_fields(data, options),
        separating_columns=_list_separating_columns(data, separation.columns),
        notes=[*data.notes, *limit_repeated_notes(notes)],
    )


def _build_pair(
    data: Dataset, pair: ClassPair, analysis: SeparationAnalysis, indeterminate: IndeterminateCoefficients | None
) -> PairSeparation:
    quasi_fields = _build_quasi_separation_fields(data, pair, analysis.quasi) if analysis.quasi else {}
    return PairSeparation(
        positive=data.classes[pair.positive],
        negative=data.classes[pair.negative],
        separable=analysis.verdict.separable,
        objective=min(analysis.optimum.objective, 2.0) if analysis.optimum else None,
        certificate=build_certificate(data, pair, analysis.verdict),
        optimum_certificate=_build_optimum_certificate(data, pair, analysis.optimum),
        redundant=list_redundant_features(data, [analysis.verdict]),
        separation=analysis.kind,
        indeterminate=None if indeterminate is None else _list_coefficient_names(data, indeterminate),
        **quasi_fields,
    )


def _list_coefficient_names(data: Dataset, coefficients: IndeterminateCoefficients) -> list[str]:
    names = [data.features[feature] for feature in coefficients.features.tolist()]
    return [INTERCEPT, *names] if coefficients.has_intercept else names


def _build_optimum_certificate(data: Dataset, pair: ClassPair, optimum: Solution | None) -> OptimumCertificate | None:
    """The answer has no other hyperplane, so the certificate includes the optimal one."""
    if optimum is None or optimum.objective == 0:
        return None
    a, b = optimum.hyperplane
    margins = pair.problem.compute_margins(optimum.hyperplane)
    # Rounding can spoil the hyperplane, as when its exact coefficients overflow.
    objective = pair.problem.compute_objective_from_margins(a, margins)
    if not abs(objective - optimum.objective) <= DUALITY_GAP_TOLERANCE * optimum.objective:
        return None
    certificate = build_optimum_certificate(data, pair, optimum, margins)
    return certificate and certificate.model_copy(update={"a": a.tolist(), "b": float(b)})


def _build_quasi_separation_fields(data: Dataset, pair: ClassPair, quasi: QuasiSeparation) -> dict[str, Any]:
    a, b = snap_coefficients(pair.problem, quasi.direction)
    coefficients = {INTERCEPT: -b} | {data.features[feature]: a[feature] for feature in np.flatnonzero(a).tolist()}
    return {
        "boundary_rows": data.get_input_rows(pair.rows[quasi.on_boundary]).tolist(),
        "direction": Hyperplane(a=a.tolist(), b=b),
        "diverging": {name: "+" if value > 0 else "-" for name, value in coefficients.items() if value},
    }


def _list_separating_columns(data: Dataset, columns: Sequence[ColumnSeparation]) -> list[SeparatingColumn]:
    """List complete separation first, and then by the number of rows that a column determines."""
    ranked = sorted(columns, key=lambda column: (not column.is_complete, -column.row_counts.sum()))
    return [
        SeparatingColumn(
            column=column.column,
            separation="complete" if column.is_complete else "quasi-complete",
            category=column.category,
            cut=column.cut,
            classes=[data.classes[code] for code in np.flatnonzero(column.classes).tolist()],
            rows=int(column.row_counts.sum()),
        )
        for column in ranked[:MAX_SEPARATING_COLUMNS]
    ]


def _build_pair_notes(data: Dataset, pair: ClassPair, analysis: SeparationAnalysis) -> Iterator[Note]:
    verdict = analysis.verdict
    yield from build_verdict_notes(data, PairVerdict(pair, pair.problem, verdict))
    if verdict.hyperplane:
        margins = pair.problem.compute_margins(verdict.hyperplane)
        yield from build_last_digits_notes(data.features, pair.problem.points, verdict.hyperplane.a, margins)
    if verdict.witness and analysis.optimum:
        yield from _build_optimum_notes(data, pair, analysis.optimum)
    if analysis.timed_out:
        yield _build_timeout_note()
    elif verdict.witness and analysis.kind is None:
        yield Note(
            code="separation-unknown",
            message="The kind of separation is unknown: the table is too large, or has both sentinels and near ties.",
        )


def _build_optimum_notes(data: Dataset, pair: ClassPair, optimum: Solution) -> Iterator[Note]:
    """Yield the notes on the robust `optimum` of an inseparable pair."""
    yield from build_optimality_notes(optimum)
    if has_equal_means(pair.problem, optimum.objective):
        yield build_equal_means_note(all_points_equal=not len(pair.problem.points.find_varying_columns()))
        return
    margins = pair.problem.compute_margins(optimum.hyperplane)
    misclassified = np.flatnonzero(margins <= 0)
    if len(misclassified):
        worst_rows = rank_worst_rows(data, pair.rows[misclassified], -margins[misclassified])
        yield build_worst_rows_note(worst_rows, len(misclassified), len(margins))


def _build_joint_notes(separation: DatasetSeparation) -> Iterator[Note]:
    if separation.joint_timed_out:
        yield _build_timeout_note()
    elif separation.joint_kind is None:
        yield Note(
            code="separation-unknown",
            message="The kind of separation of all classes jointly is unknown: the margin is too small, or the linear "
            "program too large. See pairs.",
        )


def _build_timeout_note() -> Note:
    return Note(
        code="time-limit",
        message="The verdict is proved, but the time limit expired before the kind of separation was found. "
        "Raise time_limit.",
    )
