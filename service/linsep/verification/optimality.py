"""Runs the checks that an objective is the minimum, and says what they prove and what they do not."""

from dataclasses import dataclass, field

from linsep.recipe.dataset import Dataset
from linsep.schemas.model import Model, Pair
from linsep.verification.claims import Claim, Document
from linsep.verification.coverage import FieldCoverage
from linsep.verification.design import build_design
from linsep.verification.error_bounds import has_error_bound
from linsep.verification.gradient import check_gradient, has_stated_optimum
from linsep.verification.optimum import OptimumResult, check_optima
from linsep.verification.scores import TrainingScores

_METHODS_WITH_NONNEGATIVE_LOSS = ("robust", "perceptron", "artificial")


@dataclass
class Optimality:
    findings: list[str] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    conclusion: str = ""
    """A sentence with a leading space, if certificates prove the optimum."""


def check_optimality(
    document: Document, claims: list[Claim], scores: TrainingScores | None, expanded: Dataset, coverage: FieldCoverage
) -> Optimality:
    """`scores` are those of a model. `expanded` is the data with the document's products."""
    result = Optimality()
    design = None
    if isinstance(document, Model) and scores is not None:
        if has_stated_optimum(document) or any(claim.part.optimum_certificate for claim in claims):
            design = build_design(document, scores.additive_model, expanded)
        if design is not None and has_stated_optimum(document):
            if finding := check_gradient(document, scores, design):
                result.findings.append(finding)
                result.caveats.append("The gradient is checked in floating point, which is no exact proof.")
            else:
                result.caveats.append("It is not proved that objective is the minimum: rounding hides its gradient.")

    optima = list(check_optima(document, claims, expanded, design, coverage))
    for optimum in optima:
        (result.findings if optimum.is_proved else result.caveats).append(f"{optimum.claim}: {optimum.finding}")
    zero_claims = [claim for claim in claims if _has_zero_loss(document, claim, coverage)]
    result.findings += [f"{claim}: objective is the minimum, since no loss is below 0." for claim in zero_claims]
    is_proved = 0 < len(claims) == len(zero_claims) + sum(optimum.is_proved for optimum in optima)
    if is_proved and optima:
        result.conclusion = _describe_optima(optima, len(claims))

    if isinstance(document, Model) and (design is None or not has_stated_optimum(document)):
        result.caveats += _list_program_caveats(document, claims, is_proved)
    return result


def _describe_optima(optima: list[OptimumResult], pair_count: int) -> str:
    if pair_count > 1:
        is_restricted = any(optimum.restriction for optimum in optima)
        return f" Each pair's objective is the optimum{', for the terms named below' if is_restricted else ''}."
    [optimum] = optima
    value = f", {optimum.fraction}" if optimum.fraction else ""
    return f" The objective is the optimum{optimum.restriction}{value}."


def _has_zero_loss(document: Document, claim: Claim, coverage: FieldCoverage) -> bool:
    """A separating hyperplane, which another check has proved, attains 0 once it is scaled up.

    That hyperplane may violate a sign constraint, so then the served score must attain 0. Under a penalty none does.
    """
    part = claim.part
    has_signs = any((document.options or {}).get(name) for name in ("increasing", "decreasing"))
    has_penalty = isinstance(part, Model | Pair) and bool(part.penalty)
    if part.optimum_certificate or has_penalty or (has_signs and not coverage.is_marked(part, "objective")):
        return False
    method = document.method if isinstance(document, Model) else "robust"
    is_zero = part.objective == 0 and bool(part.separable)
    return is_zero and method in _METHODS_WITH_NONNEGATIVE_LOSS and document.format_version >= 3


def _list_program_caveats(model: Model, claims: list[Claim], is_proved: bool) -> list[str]:
    if is_proved or any(has_error_bound(claim.part) for claim in claims):
        caveats = ["It is not proved that a hyperplane has the maximum margin."]
    else:
        caveats = ["It is not proved that objective is the minimum, or that a hyperplane has the maximum margin."]
    if is_proved and (model.options or {}).get("curves", "none") != "none":
        caveats.append("It is not proved that other knots, or a curve that the model lacks, would do no better.")
    if model.selected:
        caveats.append("It is not proved that the selected features are the best choice.")
    return caveats
