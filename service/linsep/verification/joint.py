"""Checks `jointly_separable` and `joint_certificate`, and a pairwise verdict that has no other proof."""

from collections.abc import Iterator

import numpy as np

from linsep import proof
from linsep.errors.messages import format_value
from linsep.numerics.arrays import Indices, Matrix
from linsep.points import KeslerRows
from linsep.recipe.dataset import Dataset
from linsep.schemas.answers import Separability
from linsep.schemas.model import BalancedRivals, CommonPoint, Model, OriginInHull, SeparatingScores
from linsep.verification.certificates import PairRows, WitnessCertificate, check_weights, prove_common_point
from linsep.verification.claims import Claim, Document, has_intercept, prefix_rejection
from linsep.verification.coverage import FieldCoverage
from linsep.verification.pairs import check_pair_witness
from linsep.verification.report import Rejected, require


def check_joint_verdict(document: Document, data: Dataset, coverage: FieldCoverage) -> Iterator[str]:
    _check_consistency(document)
    certificate = document.joint_certificate
    if certificate is None:
        return
    with prefix_rejection("joint_certificate"):
        if isinstance(certificate, SeparatingScores):
            finding = _check_scores(document, certificate, data)
            for hyperplane in certificate.hyperplanes or ():
                coverage.mark(hyperplane, "a", "b")
            if certificate.changes:
                coverage.mark(certificate.changes, "size", "indices", "values")
        elif isinstance(certificate, BalancedRivals):
            finding = _check_rivals(document, certificate, data)
        else:
            finding = _check_inseparable_pair(document, certificate, data)
    coverage.mark(document, "jointly_separable")
    coverage.mark(certificate, "kind", "rows", "rivals", "weights", "point", "redundant_here")
    if isinstance(document, Separability) and document.separation == "complete":
        coverage.mark(document, "separation")
    yield f"All classes jointly: {finding}"


def _check_consistency(document: Document) -> None:
    """Check that the verdicts are those that the kind of certificate implies."""
    certificate = document.joint_certificate
    actual = f"a {certificate.kind}" if certificate else "missing"
    expected = None if certificate is None else isinstance(certificate, SeparatingScores)
    require(
        document.jointly_separable is expected,
        f"jointly_separable is {format_value(document.jointly_separable)}, but joint_certificate is {actual}.",
    )
    if len(document.classes) == 2:
        return
    implied = False if isinstance(certificate, CommonPoint | OriginInHull) else expected or None
    if implied is not None or not document.pairs:
        require(
            document.separable is implied,
            f"separable is {format_value(document.separable)}, but joint_certificate is {actual}.",
        )
    if isinstance(document, Separability) and None not in (expected, document.separation):
        require(
            expected is (document.separation == "complete"),
            f"separation is {document.separation}, but jointly_separable is {format_value(expected)}.",
        )


def _check_scores(document: Document, certificate: SeparatingScores, data: Dataset) -> str:
    coefficients = _read_coefficients(document, certificate, len(data.features))
    require(has_intercept(document) or not coefficients[:, -1].any(), "intercept is false, but some b is not 0.")
    if isinstance(document, Model) and document.selected:
        is_excluded = np.append(~np.isin(data.features, document.selected), False)
        require(not coefficients[:, is_excluded].any(), "a score uses a feature that is not in selected.")
    index = proof.find_outscored_row(data.points, data.codes, coefficients[:, :-1], coefficients[:, -1])
    if index is not None:
        [row] = data.get_input_rows(np.array([index]))
        raise Rejected(f"the score of the class of row {row} is not provably its highest.")
    return f"in all {len(data.codes):,} rows the own class has strictly the highest score, in exact arithmetic."


def _read_coefficients(document: Document, certificate: SeparatingScores, feature_count: int) -> Matrix:
    """Return each class's a and then its b, shape (classes, features + 1)."""
    changes = certificate.changes
    require((certificate.hyperplanes is None) != (changes is None), "expected either hyperplanes or changes.")
    class_scores = document.class_scores if isinstance(document, Model) else None
    hyperplanes = certificate.hyperplanes or [score.hyperplane for score in class_scores or () if score.hyperplane]
    require(
        [len(hyperplane.a) for hyperplane in hyperplanes] == [feature_count] * len(document.classes),
        f"expected {len(document.classes):,} hyperplanes of {feature_count:,} coefficients.",
    )
    coefficients = np.array([[*hyperplane.a, hyperplane.b] for hyperplane in hyperplanes])
    if changes is not None:
        require(changes.size == coefficients.size, f"changes.size is {changes.size:,}; expected {coefficients.size:,}.")
        coefficients.ravel()[changes.indices] = changes.values
    return coefficients


def _check_rivals(document: Document, certificate: BalancedRivals, data: Dataset) -> str:
    indices = _find_row_indices(certificate.rows, data)
    require(
        len(certificate.rivals) == len(certificate.weights) == len(indices),
        f"expected one rival and one weight for each of its {len(indices):,} rows.",
    )
    # Labels are compared by `repr`, since 1 equals true.
    codes_by_label = {repr(label): code for code, label in enumerate(data.classes)}
    rivals = np.array([codes_by_label.get(repr(label), -1) for label in certificate.rivals])
    codes = data.codes[indices]
    require(((rivals >= 0) & (rivals != codes)).all(), "each rival must be a class other than that of its row.")

    points = data.points.take_rows(indices)
    kesler_points = KeslerRows.with_reference_class(points, codes, rivals, has_intercept(document)).to_points()
    with_origin = kesler_points.to_signed_with_origin(np.ones(len(indices)))
    signs = np.append(np.ones(len(indices)), -1)
    check_weights(np.append(certificate.weights, 1), prove_common_point(with_origin, signs), with_origin, signs)
    return (
        f"under any linear scores, the margins of the certificate's {len(indices):,} rows over their rivals have a "
        "weighted sum of 0, in exact arithmetic. So they cannot all be positive."
    )


def _check_inseparable_pair(document: Document, certificate: WitnessCertificate, data: Dataset) -> str:
    require(
        isinstance(certificate, CommonPoint) or not has_intercept(document),
        f"a {certificate.kind} requires intercept=false.",
    )
    codes = np.unique(data.codes[_find_row_indices(certificate.rows, data)]).tolist()
    require(len(codes) <= 2, f"its rows are of {len(codes):,} classes; expected two.")
    # Without an intercept, the origin can be in the hull of one class. That class is then inseparable from any other.
    negative, positive = codes if len(codes) == 2 else (codes[0] - 1, codes[0])
    claim = Claim(data.classes[positive], data.classes[negative], document)
    rows = PairRows.from_claim(claim, data, np.ones(len(data.features), dtype=bool))
    return f"{claim} is not separable: {check_pair_witness(document, certificate, rows)}"


def _find_row_indices(numbers: list[int], data: Dataset) -> Indices:
    all_numbers = data.get_input_rows(np.arange(len(data.codes)))
    require(numbers, "it has no rows.")
    unknown_rows = set(numbers).difference(all_numbers.tolist())
    if unknown_rows:
        raise Rejected(f"it names row {min(unknown_rows)}, which is not a training row.")
    return all_numbers.searchsorted(numbers)
