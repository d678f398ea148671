"""Runs the checks of one pair of classes."""

from collections.abc import Iterator
from dataclasses import replace

from linsep.errors.messages import format_values
from linsep.schemas.answers import Separation
from linsep.schemas.model import LOGISTIC_METHODS, Model, Pair, SeparatingPlane
from linsep.verification import certificates
from linsep.verification.certificates import PairRows, WitnessCertificate
from linsep.verification.claims import Claim, Document, has_intercept, list_verdict_features
from linsep.verification.error_bounds import check_error_bound, has_error_bound
from linsep.verification.report import require

# From this format_version on, a witness is about the `redundant` features too.
_EXACT_WITNESS_FORMAT = 3


def check_pair(document: Document, claim: Claim, rows: PairRows) -> Iterator[str]:
    part = claim.part
    is_legacy = document.format_version < _EXACT_WITNESS_FORMAT
    if isinstance(part.certificate, SeparatingPlane):
        yield certificates.check_hyperplane(part.certificate, rows, "the certificate's hyperplane")
    elif part.certificate is not None and is_legacy:
        yield _check_legacy_witness(document, part.certificate, part.redundant or [], rows)
    elif part.certificate is not None:
        yield check_pair_witness(document, part.certificate, rows)
    if part.redundant and (has_error_bound(part) or not is_legacy):
        yield certificates.check_redundant(
            part.redundant, list_verdict_features(document), rows, has_intercept(document)
        )
    if not isinstance(part, Separation):
        yield from _check_served_hyperplane(document, part, rows)


def explain_nonseparating_score(document: Document, part: Model | Pair | Separation) -> str | None:
    """Return what may keep the served score from separating separable classes, or None if it must separate them."""
    if not isinstance(document, Model) or isinstance(part, Separation):
        return None
    if document.method in LOGISTIC_METHODS:
        return "the logistic loss"
    if part.hyperplane is None and not document.products:
        return "curves"
    if any((document.options or {}).get(name) for name in ("increasing", "decreasing")):
        return "signs"
    return "a penalty" if part.penalty else None


def _check_served_hyperplane(document: Document, part: Model | Pair, rows: PairRows) -> Iterator[str]:
    if has_error_bound(part):
        reduced_rows = _exclude_features(part.redundant or [], document, rows, "redundant")
        yield from check_error_bound(document, part, reduced_rows)
    if part.hyperplane is None:
        return
    certificates.read_coefficients(part.hyperplane, rows, "the served hyperplane")
    if part.separable and not explain_nonseparating_score(document, part):
        yield certificates.check_hyperplane(part.hyperplane, rows, "the served hyperplane")
    if part.margin is not None:
        require(part.separable, f"margin is {part.margin!r}; expected null, since separable is not true.")
        yield certificates.check_margin(part.hyperplane, part.margin, rows)


def check_pair_witness(document: Document, certificate: WitnessCertificate, rows: PairRows) -> str:
    """`redundant` has no effect on what must hold."""
    names = certificate.redundant_here or []
    finding = certificates.check_witness(certificate, _exclude_features(names, document, rows, "redundant_here"))
    if not names:
        return finding
    require(certificates.is_valid_within_rounding(certificate, rows), _describe_imbalance(names))
    return _describe_near_witness(finding, names)


def _check_legacy_witness(document: Document, certificate: WitnessCertificate, names: list[str], rows: PairRows) -> str:
    """Formats 1 and 2 exclude `names`, the redundant features, so the verdict may need another witness."""
    finding = certificates.check_witness(certificate, _exclude_features(names, document, rows, "redundant"))
    if not names:
        return finding
    if certificates.is_valid_within_rounding(certificate, rows):
        return _describe_near_witness(finding, names)
    require(certificates.search_witness(certificate, rows), _describe_imbalance(names))
    return (
        f"the certificate excludes {format_values(names)}, but other rows were found whose hulls meet on all "
        "features, exactly or within one rounding of a double."
    )


def _exclude_features(names: list[str], document: Document, rows: PairRows, field: str) -> PairRows:
    is_excluded = certificates.find_features(names, list_verdict_features(document), rows, field)
    return replace(rows, selected=rows.selected & ~is_excluded)


def _describe_near_witness(finding: str, names: list[str]) -> str:
    return (
        f"without {format_values(names)}, {finding} On all features the hulls meet if each value moves by at most "
        "2^-53 of its magnitude, so no hyperplane separates these rows in double precision."
    )


def _describe_imbalance(names: list[str]) -> str:
    return f"the certificate's rows do not balance on {format_values(names)} within the rounding of a double."
