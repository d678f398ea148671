"""Parses a model or an answer of /separability, and checks that its verdicts agree with each other."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from types import UnionType

import jiter
from pydantic import ValidationError

from linsep.errors import InvalidData, MalformedBody
from linsep.errors.messages import describe_validation_error, format_value
from linsep.model.validation import validate_document
from linsep.schemas.answers import Separability, Separation
from linsep.schemas.base import Label
from linsep.schemas.model import CommonPoint, Model, OriginInHull, Pair, SeparatingPlane
from linsep.tables.text import decode_to_utf8
from linsep.verification.report import Rejected, require

type Document = Model | Separability
_CERTIFICATE_TYPES: dict[bool | None, type | UnionType] = {
    True: SeparatingPlane,
    False: CommonPoint | OriginInHull,
    None: type(None),
}


@dataclass(frozen=True)
class Claim:
    """The part of a document that is about one pair of classes."""

    positive: Label
    negative: Label
    part: Model | Pair | Separation

    def __str__(self) -> str:
        return f"{format_value(self.positive)} against {format_value(self.negative)}"


@contextmanager
def prefix_rejection(subject: object) -> Iterator[None]:
    """Prefix the message of a `Rejected` with the part of the document that it is about."""
    try:
        yield
    except Rejected as error:
        raise Rejected(f"{subject}: {error}") from None


def read_document(content: bytes) -> Document:
    text = bytes(decode_to_utf8(content, None))
    try:
        # With a duplicate key, a person and a program might read different verdicts.
        fields = jiter.from_json(text, catch_duplicate_keys=True)
    except ValueError as error:
        raise MalformedBody(f"The model is not valid JSON: {error}. Give the model first, then the data.") from None
    if not isinstance(fields, dict) or fields.keys().isdisjoint({"separable", "certificate"}):
        raise MalformedBody("The first file is not a model or an answer of /separability. Save one with --json.")
    try:
        document = (Separability if "separation" in fields else Model).model_validate_json(text)
        validate_document(document)
    except ValidationError as error:
        raise Rejected(f"The service writes no such document. {describe_validation_error(error)}") from None
    except InvalidData as error:
        raise Rejected(error.detail) from None
    return document


def extract_claims(document: Document) -> list[Claim]:
    """Return one claim for each pair of classes, or none if the document omits its pairs."""
    claims = _extract_pair_claims(document) if is_multiclass(document) else [_extract_binary_claim(document)]
    for claim in claims:
        verdict = claim.part.separable
        certificate = claim.part.certificate
        actual = f"a {certificate.kind}" if certificate else "missing"
        require(
            isinstance(certificate, _CERTIFICATE_TYPES[verdict]),
            f"{claim}: separable is {format_value(verdict)}, but the certificate is {actual}.",
        )
        if has_intercept(document):
            require(not isinstance(certificate, OriginInHull), f"{claim}: {actual} requires intercept=false.")
        elif isinstance(certificate, SeparatingPlane):
            require(certificate.b == 0, f"{claim}: intercept is false, but the certificate's b is not 0.")
    for part in (document, *(claim.part for claim in claims)):
        if isinstance(part, Separation) and part.separation is not None:
            # Every pair of classes can be separable although no scores put each class first.
            is_multinomial = isinstance(part, Separability) and part.pairs and part.separation != "complete"
            require(
                is_multinomial or part.separable is (part.separation == "complete"),
                f"separation is {part.separation}, but separable is {format_value(part.separable)}.",
            )
    return claims


def list_verdict_features(document: Document) -> Sequence[str]:
    """Return the names of the entries of a certificate's hyperplane or point."""
    return [*document.features, *document.products] if document.products else document.features


def is_multiclass(document: Document) -> bool:
    return len(document.classes) > 2


def has_intercept(document: Document) -> bool:
    return (document.options or {}).get("intercept") is not False


def _extract_binary_claim(document: Document) -> Claim:
    first, second = document.classes
    return Claim(first, second, document) if document.positive == first else Claim(second, first, document)


def _extract_pair_claims(document: Document) -> list[Claim]:
    claims = [Claim(pair.positive, pair.negative, pair) for pair in document.pairs or () if pair.positive is not None]
    redundant = {name for claim in claims for name in claim.part.redundant or ()}
    require(set(document.redundant or ()) == redundant, "redundant is not the union of the pairs' redundant.")
    if not claims:
        return []
    verdicts = {claim.part.separable for claim in claims}
    expected = next(verdict for verdict in (False, None, True) if verdict in verdicts)
    require(
        document.separable is expected,
        f"separable is {format_value(document.separable)}; the pairs give {format_value(expected)}.",
    )
    return claims
