"""Runs the checks of `linsep verify` in order, and writes the report."""

from collections.abc import Iterator, Sequence

import numpy as np

from linsep.errors import InvalidData
from linsep.errors.messages import format_count, format_value, format_values
from linsep.recipe.dataset import Dataset
from linsep.recipe.documents import read_recipe
from linsep.request.upload import Upload
from linsep.schemas.answers import PairSeparation, Separability
from linsep.schemas.error_bound import Packing
from linsep.schemas.model import Hyperplane, Model, Pair
from linsep.schemas.redaction import REDACTED
from linsep.verification.certificates import PairRows, check_hyperplane
from linsep.verification.claims import (
    Claim,
    Document,
    extract_claims,
    has_intercept,
    is_multiclass,
    list_verdict_features,
    prefix_rejection,
    read_document,
)
from linsep.verification.coefficients import check_coefficients
from linsep.verification.coverage import FieldCoverage
from linsep.verification.design import append_document_products, list_coefficients
from linsep.verification.distributions import check_distributions
from linsep.verification.error_bounds import has_error_bound
from linsep.verification.joint import check_joint_verdict
from linsep.verification.objective import check_objectives, mark_score
from linsep.verification.optimality import check_optimality
from linsep.verification.pairs import check_pair, explain_nonseparating_score
from linsep.verification.parameters import check_parameters
from linsep.verification.report import Rejected, Report, require
from linsep.verification.rows import check_training_rows, read_training_rows
from linsep.verification.scores import TrainingScores
from linsep.verification.separation import check_separating_columns, check_separations
from linsep.verification.statistics import check_effects, check_means
from linsep.verification.training_errors import check_error_count, check_worst_rows

_LAYOUT_HINT = "If the file's layout differs from the one that the document records, give --label or --ignore."


def verify(document_json: bytes, upload: Upload) -> Report:
    """Raise a `LinsepError` if either file cannot be parsed, or an option is invalid."""
    report = Report()
    try:
        with np.errstate(all="ignore"):
            _run_checks(read_document(document_json), upload, report)
    except Rejected as error:
        report.outcome = "rejected"
        report.conclusion = str(error)
    except InvalidData as error:
        report.outcome = "rejected"
        report.conclusion = f"The data does not fit the document. {error.detail} {_LAYOUT_HINT}"
    if report.outcome == "rejected":
        report.caveats = ["Verification stopped at this first failure."]
    return report


def _run_checks(document: Document, upload: Upload, report: Report) -> None:
    coverage = FieldCoverage(document)
    if reason := _explain_nothing_to_check(document):
        report.conclusion = reason
        report.not_checked = coverage.list_unchecked()
        report.caveats = ["The data was not read."]
        return
    claims = extract_claims(document)
    report.checked.append("Each verdict has the right kind of certificate.")
    if document.pairs:
        report.checked.append(f"All {len(claims):,} pairs are there, and the overall verdict follows from theirs.")

    training_rows = read_training_rows(upload, document)
    data = training_rows.data
    report.checked += check_training_rows(document, training_rows, coverage)
    expanded = append_document_products(document, data, coverage)
    report.checked += _check_verdicts(document, claims, expanded, coverage)
    report.checked += check_joint_verdict(document, expanded, coverage)
    scores = None
    if isinstance(document, Model):
        scores = TrainingScores.compute(document, data)
        report.checked += _check_model(document, claims, scores, expanded, coverage)
    else:
        report.checked += check_separations(document, claims, expanded, coverage)
        report.checked += check_separating_columns(document, data, coverage)
    optimality = check_optimality(document, claims, scores, expanded, coverage)
    report.checked += optimality.findings
    report.checked += check_means(document, data, coverage)

    report.not_checked = coverage.list_unchecked()
    report.caveats = [*_list_caveats(document, claims, training_rows.sha256), *optimality.caveats]
    if document.separable is None:
        report.conclusion = "The certificates hold, but some pair has no verdict, so there is none overall."
        return
    report.outcome = "proved"
    report.separable = document.separable
    report.conclusion = _describe_verdict(document, claims) + optimality.conclusion


def _explain_nothing_to_check(document: Document) -> str | None:
    for note in document.notes:
        if note.code == REDACTED:
            return note.message
    if document.joint_certificate or (document.separable, document.jointly_separable) != (None, None):
        return None
    if not any(claim.part.certificate or has_error_bound(claim.part) for claim in extract_claims(document)):
        return "The document gives no verdict."
    return None


def _get_selected_features(document: Document) -> Sequence[str]:
    """Return the features that the verdict is about."""
    if isinstance(document, Model) and document.selected:
        return document.selected
    return list_verdict_features(document)


def _check_verdicts(document: Document, claims: list[Claim], data: Dataset, coverage: FieldCoverage) -> Iterator[str]:
    selected = set(_get_selected_features(document))
    is_selected = np.array([feature in selected for feature in list_verdict_features(document)])
    for claim in claims:
        with prefix_rejection(claim):
            for finding in check_pair(document, claim, PairRows.from_claim(claim, data, is_selected)):
                yield f"{claim}: {finding}"
        _mark_claim(claim, coverage)
    coverage.mark(document, "selected", "certificate")
    for part in (document, *(claim.part for claim in claims)):
        # Before format 3, a nonempty `redundant` is only a hint.
        if document.format_version >= 3 or not part.redundant:
            coverage.mark(part, "redundant")
    if document.separable is not None:
        coverage.mark(document, "separable")
    if is_multiclass(document) or document.options is not None:
        expected = None if is_multiclass(document) else (document.options or {}).get("positive")
        require(
            document.positive == expected,
            f"positive is {format_value(document.positive)}; expected {format_value(expected)}.",
        )
        coverage.mark(document, "positive")


def _mark_claim(claim: Claim, coverage: FieldCoverage) -> None:
    """Mark the fields that `check_pair` has checked."""
    part = claim.part
    coverage.mark(part, "certificate")
    if isinstance(part, Pair | PairSeparation):
        coverage.mark(part, "positive", "negative")
    if part.certificate is not None:
        coverage.mark(part, "separable")
        coverage.mark(part.certificate, "kind", "a", "b", "rows", "weights", "point", "redundant_here")
    if isinstance(part, Model | Pair) and part.bound_certificate is not None:
        mark_score(part, coverage)
        coverage.mark(part, "objective", "lower_bound", "optimal", "given_up")
        coverage.mark(part.bound_certificate, "kind", "tree")
        for node in part.bound_certificate.tree:
            if isinstance(node, Packing):
                coverage.mark(node, "witnesses", "shares")


def _check_model(
    model: Model, claims: list[Claim], scores: TrainingScores, expanded: Dataset, coverage: FieldCoverage
) -> Iterator[str]:
    """`expanded` is the data with the model's products."""
    assert model.training is not None
    if model.products:
        yield from _check_served_polynomials(model, claims, scores, expanded)
    _check_null_fields(model, scores, coverage)
    yield from check_error_count(model.training, scores, coverage)
    yield from check_worst_rows(model.training, scores, coverage)
    yield from check_parameters(model, scores, coverage)
    yield from check_objectives(model, claims, scores, expanded, coverage)
    yield from check_coefficients(model, scores, expanded, coverage)
    yield from check_distributions(model, scores.data, coverage)
    yield from check_effects(model, scores, coverage)


def _check_served_polynomials(
    model: Model, claims: list[Claim], scores: TrainingScores, expanded: Dataset
) -> Iterator[str]:
    coefficients = list_coefficients(scores.additive_model)
    for index, claim in enumerate(claims):
        if claim.part.separable and not explain_nonseparating_score(model, claim.part):
            hyperplane = Hyperplane(a=coefficients[index].tolist(), b=scores.additive_model.b.item(index))
            rows = PairRows.from_claim(claim, expanded, np.ones(len(expanded.features), bool))
            with prefix_rejection(claim):
                yield f"{claim}: {check_hyperplane(hyperplane, rows, 'the served surface')}"


def _check_null_fields(model: Model, scores: TrainingScores, coverage: FieldCoverage) -> None:
    """Check where `margin` is null. `validate_document` has done so for the other fields that are marked here."""
    parts: Sequence[Model | Pair] = model.pairs or [model]
    for index, part in enumerate(parts):
        coverage.mark(part, "hyperplane", "margin")
        if part.hyperplane is not None and part.separable and part.margin is None:
            rows, signs = scores.find_pair_rows(index)
            is_separating = (signs * scores.values[rows, index] > scores.error_bounds[rows, index]).all()
            require(not is_separating, "margin is null, but the served hyperplane separates its classes.")
        require(part.hyperplane or part.margin is None, f"margin is {part.margin!r}, but hyperplane is null.")
    if is_multiclass(model):
        require(model.margin is None, f"margin is {model.margin!r}; expected null, since pairs have their own.")
        coverage.mark(model, "hyperplane", "margin", "baseline")
    for class_score in model.class_scores or ():
        coverage.mark(class_score, "label", "hyperplane")


def _describe_verdict(document: Document, claims: list[Claim]) -> str:
    if not is_multiclass(document):
        subject = "The classes are"
    elif document.separable:
        subject = "Every pair of classes is"
    else:
        subject = "Some pair of classes is"
    verdict = "linearly separable" if document.degree == 1 else f"separable by a polynomial of degree {document.degree}"
    if not document.separable:
        verdict = f"not {verdict}"
    if not has_intercept(document):
        verdict += " through the origin"
    selected = document.features if document.products else _get_selected_features(document)
    scope = format_count(len(selected), "feature" if len(selected) == len(document.features) else "selected feature")
    conclusion = f"{subject} {verdict} on {scope}: {format_values(selected)}."
    if document.degree > 1 and len(read_recipe(document).find_numeric_features()) < len(document.features):
        conclusion += " The polynomial is linear in the features that are not numeric columns."
    certificates = [document.joint_certificate, *(claim.part.certificate for claim in claims)]
    if any(getattr(certificate, "redundant_here", None) for certificate in certificates):
        conclusion += " The classes touch within one rounding of a double."
    if document.jointly_separable:
        conclusion += " So are all classes jointly, by one such score for each."
    elif document.separable and document.jointly_separable is False:
        conclusion += " The classes are not jointly separable: no such score for each class gets every row right."
    return conclusion


def _list_caveats(document: Document, claims: list[Claim], sha256: str) -> Iterator[str]:
    if document.data_sha256 not in (None, sha256):
        yield "This is not the data that was sent: its SHA-256 is not data_sha256."
    for claim in claims:
        if claim.part.separable is None:
            yield f"{claim}: there is no verdict."
            continue
        reason = explain_nonseparating_score(document, claim.part)
        if claim.part.separable and reason:
            yield f"{claim}: the served score is not checked to separate. With {reason} it need not."
    if isinstance(document, Separability):
        yield "It is not proved that inseparable classes overlap rather than being quasi-completely separated."
        yield "It is not proved that boundary_rows is minimal, or that separating_columns is exhaustive."
