"""The options of each route. Each is a query parameter, or a top-level field of a JSON body."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from linsep.schemas.base import Label
from linsep.schemas.model import LOGISTIC_METHODS, FittedMethod, Hyperplane, Method, ModelName
from linsep.schemas.reading import Columns, LabelledOptions, ReadingOptions, Unknown
from linsep.schemas.surface import Degree

MAX_LISTED_PAIRS = 200

Threshold = Annotated[float, Field(ge=0, le=1)]


class PredictOptions(ReadingOptions):
    model_id: str
    """A model's id, or an alias."""
    unknown: Unknown | None = None
    """How to handle an unseen category, or a missing value where training had none. By default the model's setting."""
    echo: Columns | None = None
    """Columns to copy into the response, such as an id."""
    threshold: Threshold | None = None
    """The probability above which the label is positive. By default the model's."""
    explain: int = Field(default=0, ge=0)
    """Give each row this many reasons: the columns that move its score furthest from the average."""
    top_k: int | None = Field(default=None, ge=1)
    """With three or more classes: each row's best classes as `top`, instead of `scores` and `probabilities`."""


class DriftOptions(ReadingOptions):
    model_id: str
    """A model's id, or an alias."""
    label: str | int | None = None
    """A column of labels to skip. It is needed only if the columns have no names."""


class EvaluateOptions(LabelledOptions):
    model_id: str | None = None
    """A model's id, or an alias."""
    hyperplane: Hyperplane | None = None
    """A hyperplane to evaluate, instead of `model_id`."""
    positive: Label | None = None
    """The label on the positive side of `hyperplane`."""
    against: str | None = None
    """Another model's id or alias, to compare with on the same rows."""
    threshold: Threshold | None = None
    """The probability above which the label is positive, for both models. By default each model's own."""
    scores: bool = False
    """Whether to give each row's label and score too."""
    unknown: Unknown | None = None
    """As for /predict. `skip` excludes the rows."""

    @model_validator(mode="after")
    def _validate_model_source(self) -> Self:
        if (self.model_id is None) == (self.hyperplane is None):
            raise ValueError("give either model_id or hyperplane")
        if self.model_id is not None and self.positive is not None:
            raise ValueError("a stored model has its own positive class: leave out positive")
        if self.model_id is None and (self.against is not None or self.threshold is not None):
            raise ValueError("against and threshold require model_id: import the hyperplane, or leave them out")
        if self.model_id is None and self.unknown is not None:
            raise ValueError("only a stored model has seen training rows: leave out unknown")
        if self.margins is not None:
            raise ValueError("the robust objective has a margin of 1 for every row: leave out margins")
        return self


class TwoClassOptions(LabelledOptions):
    positive: Label | None = None
    """The positive label. By default H for the classes H and M, else the last label in sorted order."""
    standardize: bool = True
    """Divide each feature by its weighted standard deviation for the margin, the penalty and the bounds of `gap`."""
    intercept: bool = True
    """With `false`, `b` is 0: the model and the verdict are restricted to hyperplanes through the origin."""
    degree: Degree = 1
    """The surface is a polynomial of this degree in the numeric columns, and the verdict is about that surface."""
    time_limit: float | None = Field(default=None, gt=0)
    """Seconds. By default 60, or 3600 for a job. If it is given, `fewest-errors` uses it all to tighten its bound."""


class SeparabilityOptions(TwoClassOptions):
    @model_validator(mode="after")
    def _reject_margins(self) -> Self:
        if self.margins is not None:
            raise ValueError("margins do not change whether classes are separable: leave them out")
        return self


class ProgramOptions(TwoClassOptions):
    method: Literal[FittedMethod, "auto"] = "robust"
    """A linear program, `fewest-errors`, `logistic`, `firth`, or `auto` to choose a model by held-out performance."""
    penalty: Annotated[float, Field(ge=0)] | Literal["auto"] = 0.0
    """The coefficient of the L1 penalty on `a`, or `auto` to choose it by cross-validation."""
    curves: Literal["auto", "none"] | Columns | None = None
    """The columns that get a piecewise-linear effect, or `auto` for all. By default none, unless `method=auto`."""
    interactions: Literal["auto", "none"] | Annotated[list[str], Field(max_length=MAX_LISTED_PAIRS)] | None = None
    """The pairs of columns that get a joint effect, each as `a:b`, or `auto` to search for them. By default none,
    unless `method=auto` chooses the curves."""
    increasing: Columns | None = None
    """The columns in which the score must be nondecreasing."""
    decreasing: Columns | None = None
    """The columns in which the score must be nonincreasing."""

    @property
    def is_linear_program(self) -> bool:
        """Also true for `fewest-errors`, which searches over linear programs."""
        return self.method not in (*LOGISTIC_METHODS, "auto")

    @property
    def column_default(self) -> Literal["auto", "none"]:
        return "auto" if self.method == "auto" else "none"

    @property
    def has_curves(self) -> bool:
        return self.curves not in (None, "none", [])

    @property
    def has_interactions(self) -> bool:
        """Whether `interactions` was given, and asks for any."""
        return self.interactions not in (None, "none", [])

    @property
    def is_nonlinear(self) -> bool:
        return self.has_curves or self.has_interactions

    @property
    def chooses_curves(self) -> bool:
        """Whether `method=auto` decides on the curves, in which case it can search for pairs too."""
        return self.method == "auto" and self.curves in (None, "auto")

    def resolve_interactions(self) -> str | list[str]:
        if self.interactions is None:
            return "auto" if self.chooses_curves else "none"
        return self.interactions or "none"

    @model_validator(mode="after")
    def _validate_method_options(self) -> Self:
        if self.margins is not None and self.method not in ("perceptron", "artificial"):
            raise ValueError(f"method={self.method} has no margins: they apply to perceptron and artificial")
        if self.method in ("artificial", "gap", "firth"):
            if self.penalty != 0:
                raise ValueError(
                    f"method={self.method} takes no penalty: it applies to robust, perceptron and logistic"
                )
            if self.increasing or self.decreasing:
                raise ValueError(f"method={self.method} takes no increasing or decreasing: use robust or logistic")
        if self.method in ("artificial", "gap", "fewest-errors", "firth") and self.has_interactions:
            raise ValueError(f"method={self.method} takes no interactions: use robust, perceptron, logistic or auto")
        if self.method == "auto" and self.penalty not in (0, "auto"):
            raise ValueError("method=auto chooses the penalty: leave it out, or use method=logistic")
        return self

    @model_validator(mode="after")
    def _validate_degree(self) -> Self:
        if self.degree == 1:
            return self
        unsupported = {
            "curves": self.has_curves,
            "interactions": self.has_interactions,
            "increasing": self.increasing,
            "decreasing": self.decreasing,
            "method=fewest-errors": self.method == "fewest-errors",
        }
        for name, is_set in unsupported.items():
            if is_set:
                raise ValueError(f"degree={self.degree} cannot be combined with {name}: leave out one of them")
        return self


class LpOptions(ProgramOptions):
    method: Method = "robust"
    """The linear program."""
    format: Literal["lp", "mps"] = "lp"
    """The file format."""

    @model_validator(mode="after")
    def _reject_automatic_options(self) -> Self:
        if self.penalty == "auto":
            raise ValueError("penalty=auto solves many programs: fit first, and give the penalty that it chose")
        if self.interactions == "auto":
            raise ValueError("interactions=auto is a search: fit first, and give the pairs that it chose")
        return self


class FitOptions(ProgramOptions):
    ridge: Annotated[float, Field(ge=0)] | Literal["auto"] = "auto"
    """For `logistic`: the coefficient of the squared L2 norm of `a`, or `auto` to choose it on held-out rows."""
    reference: list[str] | str | None = None
    """For `ridge=0` and `firth`: the category that the others of its column are measured against, as `COLUMN=VALUE`.
    By default the most frequent."""
    probabilities: bool = False
    """Calibrate a linear program's scores on held-out folds. The other methods always have probabilities."""
    threshold: Threshold | None = None
    """The probability above which the label is positive. It turns `probabilities` on. By default the score decides."""
    max_features: int | None = Field(default=None, ge=1)
    """Use at most this many features."""
    cv: int | None = Field(default=None, ge=2)
    """Report stratified cross-validation with this many folds."""
    repeats: int = Field(default=1, ge=1, le=1000)
    """How many times to repeat the cross-validation."""
    seed: int = Field(default=0, ge=0)
    """The random seed for the folds of `cv` and of every option that is `auto`."""
    store: bool = True
    """Whether to store the model."""
    name: ModelName | None = None
    """Free text, shown in lists. By default the file's name."""
    unknown: Unknown | None = None
    """The model's default for /predict: how to handle an unseen category, or an unexpected missing value. By default
    `error`, but `average` with `method=auto`."""

    @property
    def references(self) -> list[str]:
        return [self.reference] if isinstance(self.reference, str) else self.reference or []

    @property
    def is_maximum_likelihood(self) -> bool:
        return self.method == "logistic" and self.ridge == 0 and self.penalty == 0

    @model_validator(mode="after")
    def _validate_fit_options(self) -> Self:
        if self.repeats > 1 and self.cv is None:
            raise ValueError(f"repeats={self.repeats} requires cross-validation: give cv too")
        if self.ridge != "auto" and self.method != "logistic" and (self.method, self.ridge) != ("firth", 0):
            raise ValueError(f"method={self.method} takes no ridge: it applies to logistic")
        if self.reference and not (self.is_maximum_likelihood or self.method == "firth"):
            raise ValueError("reference applies to method=firth, and to method=logistic with ridge=0 and no penalty")
        if self.method == "fewest-errors":
            unsupported = {
                "penalty": self.penalty != 0,
                "curves": self.has_curves,
                "max_features": self.max_features is not None,
                "threshold": self.threshold is not None,
                "intercept": not self.intercept,
            }
            for name, is_set in unsupported.items():
                if is_set:
                    raise ValueError(f"method=fewest-errors does not support this value of {name}: leave out {name}")
        return self

    @model_validator(mode="after")
    def _validate_max_features(self) -> Self:
        if self.max_features is None:
            return self
        if self.degree > 1:
            raise ValueError(f"degree={self.degree} cannot be combined with max_features: use penalty=auto instead")
        if self.has_interactions:
            raise ValueError("max_features cannot be combined with interactions: leave out one of them")
        if self.has_curves or not self.is_linear_program:
            raise ValueError(
                f"max_features requires curves=none and a linear program; got method={self.method} and "
                f"curves={self.curves or 'none'}: select the features first, then give them as features"
            )
        if self.method in ("artificial", "gap"):
            raise ValueError(
                f"method={self.method} cannot rank features that do not separate: use robust with max_features"
            )
        if self.penalty == "auto":
            raise ValueError("max_features and penalty=auto both choose features: use one, or give a fixed penalty")
        return self


class ColumnsOptions(FitOptions):
    locate: Annotated[list[Annotated[int, Field(ge=0, le=2**31)]], Field(max_length=1000)] | None = None
    """The 0-based rows, as a model numbers them, whose locations in the file to return."""
