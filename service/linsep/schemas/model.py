"""A model, and its parts."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from linsep.schemas.base import Document, Label, Scaling, make_optional_field
from linsep.schemas.compact import FeatureNames, ForEachFeature, Repeated, SparseVector, Weights
from linsep.schemas.distributions import Distributions
from linsep.schemas.effects import Calibration, Effect
from linsep.schemas.error_bound import ErrorCount
from linsep.schemas.optimum import OptimumCertificate
from linsep.schemas.recipe import Provenance
from linsep.schemas.surface import Degree, Surface

Method = Literal["robust", "perceptron", "artificial", "gap"]
FittedMethod = Literal[Method, "fewest-errors", "logistic", "firth"]
LOGISTIC_METHODS = ("logistic", "firth")
"""The fitted methods whose scores are log odds."""
INTERCEPT = "(intercept)"
MAX_MODEL_NAME_LENGTH = 255
ModelName = Annotated[str, Field(max_length=MAX_MODEL_NAME_LENGTH)]


class Note(Document):
    """A fact about the data that the user should know."""

    code: str
    message: str
    rows: list[int] | None = make_optional_field()
    """The rows that the note is about, as 0-based indices."""
    columns: list[str | int] | None = make_optional_field()
    """The columns that the note is about: their names, or else their 1-based positions."""


class Hyperplane(Document):
    """The score of a point x is `a.x - b`. Above 0 is the positive class; 0 or below is the other."""

    a: Weights
    b: float


class SeparatingPlane(Document):
    """Proof that the classes are separable: every row lies strictly on its own side of this hyperplane."""

    kind: Literal["separating-plane"] = "separating-plane"
    a: ForEachFeature = Field(default_factory=Repeated, exclude_if=lambda a: isinstance(a, Repeated))
    """Omitted if it equals `hyperplane.a`, in a model of more than 100,000 weights."""
    b: float


class _Witness(Document):
    redundant_here: list[str] | None = make_optional_field()
    """Present if the hulls intersect exactly only on the other features. On all features they then intersect if each
    value moves by at most 2^-53 of its magnitude, so no hyperplane separates these rows in double precision."""


class CommonPoint(_Witness):
    """Proof that the classes are not separable: the convex hulls of these rows intersect."""

    kind: Literal["common-point"] = "common-point"
    rows: list[int]
    """The proof itself. These are 0-based indices in the input."""
    weights: list[float]
    """Rounded. They sum to 1 within each class."""
    point: ForEachFeature
    """Rounded. Either class's rows average to it on the `selected` features, up to rounding on `redundant_here`."""


class OriginInHull(_Witness):
    """Proof that no hyperplane through the origin separates the classes: with one class negated, the convex hull of
    these rows contains the origin."""

    kind: Literal["origin-in-hull"] = "origin-in-hull"
    rows: list[int]
    """The proof itself. These are 0-based indices in the input."""
    weights: list[float]
    """Rounded. They sum to 1, and the weighted sums of the two classes' rows are equal."""


Certificate = Annotated[SeparatingPlane | CommonPoint | OriginInHull, Field(discriminator="kind")]


class SeparatingScores(Document):
    """Proof that the classes are jointly separable: in every row, the own class has strictly the highest score."""

    kind: Literal["separating-scores"] = "separating-scores"
    hyperplanes: list[Hyperplane] | None = make_optional_field()
    """The score `a.x - b` of each class, in the order of `classes`."""
    changes: SparseVector | None = make_optional_field()
    """Instead of `hyperplanes`, in a model of more than 100,000 weights. Concatenate each `a` and `b` of
    `class_scores`, and replace the numbers at these indices."""


class BalancedRivals(Document):
    """Proof that the classes are not jointly separable. Under any linear scores, the amounts by which these rows'
    own scores exceed those of their rivals have a weighted sum of 0, so they cannot all be positive."""

    kind: Literal["balanced-rivals"] = "balanced-rivals"
    rows: list[int]
    """0-based indices in the input. With `rivals`, they are the proof itself. A row may occur with several rivals."""
    rivals: list[Label]
    """For each of `rows`, a class other than its own."""
    weights: list[float]
    """Rounded. They are positive, and sum to 1."""


JointCertificate = Annotated[
    SeparatingScores | BalancedRivals | CommonPoint | OriginInHull, Field(discriminator="kind")
]
JOINT_FIELDS = ("jointly_separable", "joint_certificate")


def _restore_weights(certificate: Certificate | None, hyperplane: Hyperplane | None) -> None:
    if hyperplane and isinstance(certificate, SeparatingPlane) and isinstance(certificate.a, Repeated):
        certificate.a[:] = hyperplane.a


class Training(Document):
    rows: int
    errors: int
    """The number of training rows that /predict misclassifies."""
    worst_rows: list[int]
    """The misclassified rows that are farthest on the wrong side, in descending order. Empty for a read key."""


class Performance(Document):
    """Every metric uses the row weights."""

    accuracy: float
    balanced_accuracy: float
    auc: float | None = make_optional_field()
    """The area under the ROC curve. With three or more classes, the mean of the one-vs-rest areas."""
    log_loss: float | None = make_optional_field()
    """If there are probabilities."""


class Fold(Performance):
    repeat: int
    fold: int
    rows: int
    penalty: float | None = make_optional_field()
    """What `penalty=auto` chose inside this fold."""
    selected: list[str] | None = make_optional_field()
    """What `max_features` chose inside this fold."""


class CrossValidation(Performance):
    folds: list[Fold]
    confusion: list[list[int]] | None = make_optional_field()
    """`confusion[i][j]` counts the held-out rows of `classes[i]` predicted as `classes[j]`, in every repeat."""
    histogram: list[list[int]] | None = make_optional_field()
    """With two classes and probabilities, those rows by class: bin k has a probability above k%, up to k + 1%."""


class Coefficient(Document):
    """One row of a regression table, in log odds of the positive class. An aliased feature has only nulls."""

    feature: str
    """The intercept is `(intercept)`."""
    estimate: float | None
    standard_error: float | None
    p_value: float | None
    """Two-sided, for the hypothesis that the coefficient is 0."""
    low: float | None
    """The lower end of a 95% interval."""
    high: float | None


class SolverStep(Document):
    """One step of the solver or the proof, aggregated over its calls with this outcome. Diagnostic: it may change."""

    name: str
    outcome: str
    """`done`, or the reason for falling back to the next step."""
    calls: int
    rounds: int
    seconds: float


class _PairFields(Document):
    positive: Label
    negative: Label
    separable: bool | None
    objective: float | None
    hyperplane: Hyperplane | None
    """Null in a model with curves or with `class_scores`."""
    baseline: float | None = make_optional_field()
    effects: list[Effect] | None = make_optional_field()
    """In a model with curves, the score is `baseline` plus these. Columns with no contribution are omitted."""
    calibration: Calibration | None = make_optional_field()
    margin: float | None
    certificate: Certificate | None
    optimum_certificate: OptimumCertificate | None = make_optional_field()
    redundant: list[str] | None = make_optional_field()
    """As for the model. Omitted if there are none."""
    penalty: float | None = make_optional_field()


class Pair(ErrorCount, _PairFields):
    """Two of a model's three or more classes: their verdict and, unless the model has `class_scores`, their score."""

    @model_validator(mode="after")
    def _restore_certificate(self) -> Self:
        _restore_weights(self.certificate, self.hyperplane)
        return self


class ClassScore(Document):
    """One class's score in a multinomial model. The class with the highest score is predicted."""

    label: Label
    hyperplane: Hyperplane | None
    """Null in a model with curves."""
    baseline: float | None = make_optional_field()
    effects: list[Effect] | None = make_optional_field()
    """In a model with curves, the score is `baseline` plus these. Columns with no contribution are omitted."""
    calibration: Calibration | None = make_optional_field()


class _ModelFields(Document):
    model_id: str | None
    """Null with `store=false`."""
    name: ModelName | None = None
    created_at: datetime
    method: FittedMethod | None
    """Null for an imported bare hyperplane."""
    label: str | int | None = None
    """The label column: its name, or else its 1-based position. Null if the labels were sent separately."""
    features: FeatureNames
    categories: dict[str, list[str]] | None = make_optional_field()
    """For each one-hot encoded column, its values. Value `v` of column `c` is the feature `c=v`."""
    classes: list[Label]
    positive: Label | None
    """Null with three or more classes."""
    separable: bool | None
    """Whether a surface of `degree` in `features` separates the training rows: with three or more classes, those of
    each pair. Null, with a note, if neither answer was proved."""
    jointly_separable: bool | None = make_optional_field()
    """In a multinomial model, whether one score of `degree` for each class can get every training row right. Absent,
    with a note, if neither answer was proved."""
    degree: Degree = 1
    """Of the polynomial in the numeric columns that the verdict is about. With 1 the surface is a hyperplane."""
    objective: float | None
    """The program's optimum, or the errors of `fewest-errors`. Null with three or more classes, and for an import."""
    hyperplane: Hyperplane | None
    """Null with curves or `products`, and with three or more classes."""
    margin: float | None
    """The distance from the hyperplane to the nearest training row. Null if it does not separate the classes."""
    certificate: Certificate | None
    """Null for a read key, if it consists of training rows."""
    optimum_certificate: OptimumCertificate | None = make_optional_field()
    """For a linear program whose `objective` is not 0. It lists training rows, so a read key does not get it."""
    redundant: list[str] | None = make_optional_field()
    """The features that are linear combinations of the others up to float64 rounding. An unpenalized linear program
    gives them weight 0. The verdict covers all features. With three or more classes, those of any pair."""
    coefficients: list[Coefficient] | None = make_optional_field()
    """With `ridge=0` and `firth`. Intervals and tests are Wald's for `ridge=0`, and by penalized profile likelihood for
    `firth`. The categories in `options.reference` have weight 0, and no entry."""
    joint_certificate: JointCertificate | None = make_optional_field()
    """The proof of `jointly_separable`. Absent for a read key, unless it consists of `hyperplanes`."""
    pairs: list[Pair] | None = make_optional_field()
    """With three or more classes. A multinomial model of more than ten omits them if `joint_certificate` proves
    `separable` too."""
    penalty: float | None = make_optional_field()
    """The coefficient of the L1 penalty, as given or as chosen."""
    ridge: float | None = make_optional_field()
    """The coefficient of the L2 penalty, as given or as chosen. Absent if `method=auto` gave each column its own."""
    scaling: Scaling | None = make_optional_field()
    """Set if `method=auto` chose not to standardize: `pareto` divides by the square root of the standard deviation."""
    selected: list[str] | None = make_optional_field()
    """With `max_features`, the features that the model uses."""
    search: Literal["exact", "heuristic"] | None = make_optional_field()
    """With `max_features`, whether `selected` is proved to be the best choice."""
    cross_validation: CrossValidation | None = make_optional_field()
    training: Training | None
    """Null for an import."""
    solver: list[SolverStep] | None = make_optional_field()
    """The steps that ran, in the order of their first calls."""
    notes: list[Note]
    baseline: float | None = None
    """The score when every effect is 0. Null with three or more classes."""
    effects: list[Effect] | None = None
    """Most important first. With two classes the score is `baseline` plus these. With more they only rank columns."""
    effects_left_out: int | None = make_optional_field()
    """The number of used columns that a very wide model omits from `effects`. `hyperplane` has their weights."""
    calibration: Calibration | None = make_optional_field()
    """If a model of two classes has probabilities."""
    threshold: float | None = Field(default=None, ge=0, le=1)
    """The probability above which the label is positive. Unless it was given, it is the probability at a score of 0.
    Null without probabilities, or if they do not vary: a score above 0 is then positive."""
    class_scores: list[ClassScore] | None = make_optional_field()
    """In a multinomial model, one for each class, in the order of `classes`."""
    distributions: Distributions | None = make_optional_field()
    """Summaries of the training columns, for /drift and the note `out-of-range`. Absent before format 3."""


# Pydantic writes the fields of the last base first, so the verdict comes before the large fields.
class Model(ErrorCount, Provenance, Surface, _ModelFields):
    """A classifier, the separability verdict on its training rows, and the recipe that encodes raw rows as points."""

    @model_validator(mode="after")
    def _restore_certificate(self) -> Self:
        _restore_weights(self.certificate, self.hyperplane)
        return self


class TypedPlane(Document):
    """A bare hyperplane, to be imported as a model."""

    hyperplane: Hyperplane
    name: ModelName | None = None
    features: list[str] | None = None
    """By default x1, x2, ..."""
    classes: list[Label] = Field(default=["H", "M"], min_length=2, max_length=2)
    positive: Label | None = None
    """By default H for the classes H and M, else the last label in sorted order."""
