"""Each route's options as keyword arguments, for type checkers and editors.

`make openapi` writes this file from `linsep.schemas.options`.
"""

from collections.abc import Collection, Mapping
from typing import Any, Literal, TypedDict

from pydantic import BaseModel


class ReadingOptions(TypedDict, total=False):
    header: bool | None
    """Whether a table has a header. By default it is inferred from the file."""
    index: bool | None
    """Whether the first column only names or counts the rows. By default it does if its header is empty."""
    delimiter: Literal["comma", "semicolon", "tab", "pipe", "space"] | None
    """The field delimiter of a CSV. By default it is inferred from the file."""
    decimal: Literal["point", "comma"] | None
    """The decimal mark of numbers that are written as text. By default the file's, else the model's."""
    date_order: Literal["dmy", "mdy"] | None
    """Whether the day or the month is first in dates such as 11/12/2024, where a column's values do not settle it."""
    skip_lines: int | None
    """How many lines to skip at the top of a CSV or a sheet. A plain title is skipped without this."""
    sheet: str | None
    """The name of the sheet of a workbook. By default the only one that holds a table."""
    index_base: int | None
    """The index of the first feature in LIBSVM. By default the model's. In training, 0 if it occurs, and else 1."""
    missing_values: Collection[str | int | float] | None
    """The markers of a missing value, such as -999, instead of the defaults or the model's. An empty cell is always
missing."""
    features: Collection[str | int] | None
    """The columns to use."""
    ignore: Collection[str | int] | None
    """The columns to skip."""


class LabelledOptions(ReadingOptions, total=False):
    label: str | int | None
    """The label column. By default the one named `label`, else the last."""
    categorical: Literal["auto", "none"] | Collection[str | int] | None
    """The columns to one-hot encode. `auto`, which a list may hold too, selects text and declared categories."""
    dates: Literal["auto", "none"] | Collection[str | int] | None
    """The columns of dates that give a trend, a month and a weekday. By default none, unless `method=auto`."""
    text: Literal["auto", "none"] | Collection[str | int] | None
    """The columns of free text, which become word features. By default `auto` with `method=auto` and where nothing
else is left to be a feature, and otherwise none."""
    identifiers: Literal["skip", "keep"] | None
    """Whether columns of identifiers are skipped, or are features like any other."""
    missing: Literal["keep", "drop", "error"] | None
    """How to handle a row with a missing value. By default `keep`, but `error` for a JSON matrix with no names."""
    spelling: Literal["loose", "exact"] | None
    """Whether labels or categories that differ only in case, Unicode form, spaces or a final period are equal."""
    weights: Collection[float] | str | int | None
    """A weight for each row: a list, or a column. A weight of 0 excludes the row."""
    groups: Collection[str | int] | str | int | None
    """A group for each row, such as a patient: a list, or a column. Rows of one group stay in one fold. By default
a column of repeated identifiers, if there is one."""
    margins: Collection[float] | str | int | None
    """A margin above 0 for each row, for `perceptron` and `artificial`: a list, or a column."""


class TwoClassOptions(LabelledOptions, total=False):
    positive: bool | int | str | None
    """The positive label. By default H for the classes H and M, else the last label in sorted order."""
    standardize: bool | None
    """Divide each feature by its weighted standard deviation for the margin, the penalty and the bounds of `gap`."""
    intercept: bool | None
    """With `false`, `b` is 0: the model and the verdict are restricted to hyperplanes through the origin."""
    degree: int | None
    """The surface is a polynomial of this degree in the numeric columns, and the verdict is about that surface."""
    time_limit: float | None
    """Seconds. By default 60, or 3600 for a job. If it is given, `fewest-errors` uses it all to tighten its bound."""


class ProgramOptions(TwoClassOptions, total=False):
    penalty: float | Literal["auto"] | None
    """The coefficient of the L1 penalty on `a`, or `auto` to choose it by cross-validation."""
    curves: Literal["auto", "none"] | Collection[str | int] | None
    """The columns that get a piecewise-linear effect, or `auto` for all. By default none, unless `method=auto`."""
    interactions: Literal["auto", "none"] | Collection[str] | None
    """The pairs of columns that get a joint effect, each as `a:b`, or `auto` to search for them. By default none,
unless `method=auto` chooses the curves."""
    increasing: Collection[str | int] | None
    """The columns in which the score must be nondecreasing."""
    decreasing: Collection[str | int] | None
    """The columns in which the score must be nonincreasing."""


class FitOptions(ProgramOptions, total=False):
    ridge: float | Literal["auto"] | None
    """For `logistic`: the coefficient of the squared L2 norm of `a`, or `auto` to choose it on held-out rows."""
    reference: Collection[str] | str | None
    """For `ridge=0` and `firth`: the category that the others of its column are measured against, as `COLUMN=VALUE`.
By default the most frequent."""
    probabilities: bool | None
    """Calibrate a linear program's scores on held-out folds. The other methods always have probabilities."""
    threshold: float | None
    """The probability above which the label is positive. It turns `probabilities` on. By default the score decides."""
    max_features: int | None
    """Use at most this many features."""
    cv: int | None
    """Report stratified cross-validation with this many folds."""
    repeats: int | None
    """How many times to repeat the cross-validation."""
    seed: int | None
    """The random seed for the folds of `cv` and of every option that is `auto`."""
    store: bool | None
    """Whether to store the model."""
    name: str | None
    """Free text, shown in lists. By default the file's name."""
    unknown: Literal["error", "average", "skip"] | None
    """The model's default for /predict: how to handle an unseen category, or an unexpected missing value. By default
`error`, but `average` with `method=auto`."""
    method: Literal["robust", "perceptron", "artificial", "gap", "fewest-errors", "logistic", "firth", "auto"] | None
    """A linear program, `fewest-errors`, `logistic`, `firth`, or `auto` to choose a model by held-out performance."""


class PredictOptions(ReadingOptions, total=False):
    unknown: Literal["error", "average", "skip"] | None
    """How to handle an unseen category, or a missing value where training had none. By default the model's setting."""
    echo: Collection[str | int] | None
    """Columns to copy into the response, such as an id."""
    threshold: float | None
    """The probability above which the label is positive. By default the model's."""
    explain: int | None
    """Give each row this many reasons: the columns that move its score furthest from the average."""
    top_k: int | None
    """With three or more classes: each row's best classes as `top`, instead of `scores` and `probabilities`."""


class SeparabilityOptions(TwoClassOptions, total=False):
    pass


class EvaluateOptions(LabelledOptions, total=False):
    model_id: str | None
    """A model's id, or an alias."""
    hyperplane: BaseModel | Mapping[str, Any] | None
    """A hyperplane to evaluate, instead of `model_id`."""
    positive: bool | int | str | None
    """The label on the positive side of `hyperplane`."""
    against: str | None
    """Another model's id or alias, to compare with on the same rows."""
    threshold: float | None
    """The probability above which the label is positive, for both models. By default each model's own."""
    scores: bool | None
    """Whether to give each row's label and score too."""
    unknown: Literal["error", "average", "skip"] | None
    """As for /predict. `skip` excludes the rows."""


class DriftOptions(ReadingOptions, total=False):
    label: str | int | None
    """A column of labels to skip. It is needed only if the columns have no names."""


class LpOptions(ProgramOptions, total=False):
    method: Literal["robust", "perceptron", "artificial", "gap"] | None
    """The linear program."""
    format: Literal["lp", "mps"] | None
    """The file format."""
