"""Notes on the findings in `FitDiagnostics`."""

from collections.abc import Iterator, Sequence

from linsep.errors.messages import format_value, format_values
from linsep.model import AdditiveModel
from linsep.recipe.dataset import Dataset
from linsep.schemas.model import Note
from linsep.training.analysis.diagnostics import ModelSeparation, SignConflict

MAX_LISTED_COLUMNS = 10


def build_separable_on_all_note() -> Note:
    return Note(
        code="separable-on-all",
        message="The classes are separable on all the features, but not on the selected ones, which the verdict is "
        "about. Raise max_features.",
    )


def build_leak_notes(leaking_columns: Sequence[str]) -> Iterator[Note]:
    if leaking_columns:
        yield Note(
            code="separating-columns",
            message=f"The class of many rows follows from one column alone: {format_values(leaking_columns)}. If it "
            "was filled in after the label was known, the label has leaked: ignore it. /separability gives the "
            "category or the cut.",
            columns=list(leaking_columns[:MAX_LISTED_COLUMNS]),
        )


def build_separation_notes(data: Dataset, method: str, separation: ModelSeparation | None) -> Iterator[Note]:
    if separation is None:
        return
    features = [data.features[index] for index in separation.features.tolist()]
    cause = f", by {format_values(features)}" if features else ""
    if method == "firth":
        consequence = "but Firth's are finite. Report the intervals, since the standard errors understate one side."
    else:
        consequence = (
            "so the size of the separating coefficients, and the probabilities nearest 0 and 1, depend on the "
            "regularization."
        )
        if len(data.classes) == 2:
            consequence += " For estimates with intervals, use method=firth."
    yield Note(
        code="separation",
        message=f"The training rows have {separation.kind} separation{cause}. Unconstrained maximum-likelihood "
        f"estimates are infinite, {consequence} POST /separability gives the rows and the columns.",
    )


def build_sign_notes(data: Dataset, additive_model: AdditiveModel, conflict: SignConflict | None) -> Iterator[Note]:
    if conflict is None:
        return
    column = data.features[conflict.feature]
    trend = "falls" if conflict.option == "increasing" else "rises"
    outcome = "reversed the effect of" if additive_model.find_used_features()[0, conflict.feature] else "removed"
    positive = data.classes[additive_model.positive[0]]
    yield Note(
        code="sign-conflict",
        message=f"{conflict.option} {outcome} the strongest column, {format_value(column)}: without the constraint, "
        f"the probability of {format_value(positive)} {trend} with it. Check {conflict.option} and positive.",
        columns=[column],
    )
