"""The responses of /predict, /evaluate, /drift, /separability and /columns."""

from typing import Literal

from pydantic import Field, JsonValue

from linsep.schemas.base import Document, Label, make_optional_field
from linsep.schemas.compact import FeatureCount, FeatureNames
from linsep.schemas.model import Certificate, Hyperplane, JointCertificate, Note
from linsep.schemas.optimum import OptimumCertificate
from linsep.schemas.recipe import Provenance
from linsep.schemas.surface import Degree, Surface


class Reason(Document):
    column: str
    contribution: float
    """The column's contribution to this row's score, minus its mean contribution over the training rows."""
    words: dict[str, float] | None = make_optional_field()
    """For free text: the row's five words that move the score most, each with what it adds to the score."""


class RankedClass(Document):
    label: Label
    score: float
    probability: float | None = make_optional_field()


class Prediction(Document):
    model_id: str
    labels: list[Label | None]
    """Null, like the score, for a row that `unknown=skip` skipped."""
    scores: list[float | None] | list[list[float] | None] | None = make_optional_field()
    """With three or more classes, a list in the order of `classes`: votes plus a tie-break, or the `class_scores`.
    It is absent only with `top_k`."""
    probabilities: list[float | None] | list[list[float] | None] | None = make_optional_field()
    """If the model has them: of the positive class or, with three or more, a list in the order of `classes`."""
    top: list[list[RankedClass] | None] | None = make_optional_field()
    """With `top_k`, instead of `scores` and `probabilities`: that many classes, in descending order of score."""
    reasons: list[list[Reason] | None] | None = make_optional_field()
    """With `explain`: in descending order of magnitude. With three or more classes, they are for the row's label."""
    rivals: list[Label | None] | None = make_optional_field()
    """With `explain` and a model that votes: the runner-up. The reasons are for the label's score against it."""
    echo: dict[str, list[JsonValue]] | None = make_optional_field()
    """With `echo`, the values of each of those columns."""
    notes: list[Note] = Field(default_factory=list, exclude_if=lambda notes: not notes)
    """Omitted if there are none."""


class ScoredRows(Document):
    rows: list[int]
    """0-based indices in the input. Those of dropped rows are absent."""
    labels: list[Label]
    """As sent."""
    scores: list[float] | list[list[float]]
    """As /predict gives them."""


class Interval(Document):
    estimate: float
    low: float | None
    """With `high`, a paired 95% interval. Null if a single row, or a class of one, leaves no variance to estimate."""
    high: float | None


class Difference(Document):
    """Each metric that both models have: that of `model_id` less that of `against`."""

    auc: Interval | None = make_optional_field()
    accuracy: Interval
    log_loss: Interval | None = make_optional_field()


class Evaluation(Document):
    model_id: str | None = None
    """Null for a `hyperplane`."""
    rows: int
    objective: float | None
    """The objective of `method=robust` on these rows: the sum of each class's mean hinge loss.
    Null with three or more classes."""
    accuracy: float
    balanced_accuracy: float
    auc: float | None = make_optional_field()
    """The area under the ROC curve. With three or more classes, the mean of the one-vs-rest areas."""
    log_loss: float | None = make_optional_field()
    """If the model has probabilities. It, `auc` and both accuracies use the row weights."""
    classes: list[Label]
    confusion: list[list[int]]
    """`confusion[i][j]` counts the rows of class `classes[i]` that were predicted as `classes[j]`."""
    against: str | None = make_optional_field()
    """The id of the other model."""
    difference: Difference | None = make_optional_field()
    scored: ScoredRows | None = make_optional_field()
    """With `scores=true`."""
    notes: list[Note]


class ColumnDrift(Document):
    column: str
    psi: float | None
    """The population stability index against the training rows. Under 0.1 is stable, and over 0.25 a large shift.
    Null if the model has no summary of the column, as for text or a joint effect."""
    score_shift: float
    """The column's mean contribution to the score, less that over the training rows. With three or more classes, the
    root mean square over the scores."""


class Drift(Document):
    model_id: str
    rows: int
    columns: list[ColumnDrift]
    """The columns that the model uses, in descending order of `psi`."""
    notes: list[Note]


class Separation(Document):
    """The separability of two classes."""

    positive: Label | None
    """Null at the top level when there are three or more classes."""
    separable: bool | None
    objective: float | None
    """The optimal objective of the linear program of `method=robust`."""
    certificate: Certificate | None
    optimum_certificate: OptimumCertificate | None = make_optional_field()
    """If `objective` is not 0."""
    redundant: list[str] | None = make_optional_field()
    """The features that are linear combinations of the others up to float64 rounding. The verdict covers all."""
    separation: Literal["complete", "quasi-complete", "overlap"] | None
    """Logistic regression, multinomial for three or more classes, has finite estimates only with overlap."""
    boundary_rows: list[int] | None = make_optional_field()
    """For quasi-complete data, the rows that lie on every hyperplane that has no row on its wrong side."""
    direction: Hyperplane | None = make_optional_field()
    """Rounded. A hyperplane through the boundary rows, with all others strictly on their side."""
    diverging: dict[str, Literal["+", "-"]] | None = make_optional_field()
    """The features that `direction` uses, with `(intercept)` if `b` is not 0, and the sign of their divergence."""
    indeterminate: list[str] | None = make_optional_field()
    """The coefficients that are positive in one direction of separation and negative in another, with each column's
    most frequent category as its reference. Absent with overlap, for a separable pair of three or more classes, and
    above 200 features or 5 million values."""


class PairSeparation(Separation):
    negative: Label


class SeparatingColumn(Document):
    """A column that separates classes by itself, at a `cut` or by a `category` that some class never has."""

    column: str
    separation: Literal["complete", "quasi-complete"]
    """Complete if the column determines the class of every row."""
    category: str | None = make_optional_field()
    cut: float | None = make_optional_field()
    classes: list[Label]
    """The classes that have the category, or lie at and above the cut. The others lie at and below it."""
    rows: int
    """How many rows have the category, or are off the cut."""


class _SeparabilityFields(Separation):
    jointly_separable: bool | None = make_optional_field()
    """With three or more classes, whether one score of `degree` for each class gets every row right. Absent, with a
    note, if neither answer was proved."""
    joint_certificate: JointCertificate | None = make_optional_field()
    """The proof of `jointly_separable`."""
    degree: Degree = 1
    """Of the polynomial in the numeric columns that the verdict is about. With 1 the surface is a hyperplane."""
    separating_columns: list[SeparatingColumn] | None = make_optional_field()
    """Complete ones first, then in descending order of `rows`. At most 1,000."""
    label: str | int | None = None
    """The label column: its name, or else its 1-based position. Null if the labels were sent separately."""
    features: FeatureNames
    categories: dict[str, list[str]] | None = make_optional_field()
    """For each one-hot encoded column, its values. Value `v` of column `c` is the feature `c=v`."""
    classes: list[Label]
    pairs: list[PairSeparation] | None = make_optional_field()
    """With three or more classes. The top-level `separable` then says whether every pair is."""
    notes: list[Note]


class Separability(Provenance, Surface, _SeparabilityFields):
    """The separability of the classes in a table."""


class TableOutline(Document):
    """The structure of a table, as /fit would parse it."""

    columns: list[str | int] | FeatureCount
    """Each column as an option refers to it: by name, or else by 1-based position. Above 100,000 columns with no names,
    only their `count`."""
    labels_apart: bool
    """Whether the format stores the labels separately from the columns, so that `label` does not apply."""
    options: dict[str, JsonValue]
    """The options that were sent, including those in a JSON body."""
    places: list[str] | None = make_optional_field()
    """For each row of `locate`, its location in the file, such as `Line 230`."""
