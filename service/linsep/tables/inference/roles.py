"""Resolves the options to a role for each column of a labelled table."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from linsep.errors import InvalidData, InvalidOption
from linsep.errors.messages import format_count
from linsep.model.input_schema import InputSchema
from linsep.schemas.reading import LabelledOptions, Missing
from linsep.tables.inference.column_lists import concatenate_columns, exclude_columns, filter_columns
from linsep.tables.inference.column_resolver import ColumnResolver
from linsep.tables.table import Table


@dataclass(frozen=True)
class ColumnRoles:
    """Column indices are zero-based."""

    columns: Sequence[int]
    """The candidate feature columns, in feature order."""
    reserved: Collection[int]
    """The columns that are ignored, or that hold the weights, margins or groups."""
    label: int | None
    """None if the format stores the labels separately from the columns."""
    is_label_guessed: bool
    """Whether `label` was chosen only because it is the last column."""
    row_value_columns: dict[str, int]
    """The columns of the options `weights` and `margins`, by option name."""
    groups: int | None
    padding: Sequence[int]
    """The columns that were skipped as empty, which must be verified."""
    missing: Missing
    categorical_references: Sequence[str | int]
    """The option `categorical` as a list."""
    categorical: Collection[int]
    """The columns that the option `categorical` names."""
    declared_categorical: Collection[int]
    """The columns that the file declares as categorical."""

    dates: Collection[int] = ()
    """The columns that the option `dates` names."""
    infers_dates: bool = False
    """Whether every other column of dates is used too."""
    texts: Collection[int] = ()
    """The columns that the option `text` names."""
    infers_texts: bool = False
    """Whether every other column of free text is used too."""

    @property
    def is_text_categorical(self) -> bool:
        return "auto" in self.categorical_references

    def plan_load(self, features: Sequence[int], categorical: Collection[int]) -> tuple[Sequence[int], set[int]]:
        """Return the `numeric` and `verbatim` arguments of `Table.load` for the columns `features`."""
        row_value_columns = sorted(set(self.row_value_columns.values()))
        numeric = concatenate_columns(exclude_columns(features, categorical), row_value_columns)
        verbatim = {*categorical, *self.padding}
        if self.label is not None:
            verbatim.add(self.label)
        return numeric, verbatim


def assign_roles(table: Table, options: LabelledOptions, schema: InputSchema | None = None) -> ColumnRoles:
    """`schema` is that of the model to evaluate, or None in training."""
    resolver = ColumnResolver(table)
    ignored = set(resolver.resolve_all("ignore", options.ignore))
    row_value_columns = {
        option: resolver.resolve_one(option, reference)
        for option, reference in (("weights", options.weights), ("margins", options.margins))
        if isinstance(reference, str | int)
    }
    groups = None
    if isinstance(options.groups, str | int):
        groups = resolver.resolve_one("groups", options.groups)
        if groups in resolver.resolve_all("features", options.features):
            raise InvalidOption(f"{table.describe_column(groups)} cannot be both a feature and the groups.")
        ignored.add(groups)
    reserved = {*ignored, *row_value_columns.values()}

    label, is_label_guessed = _select_label_column(table, options, schema, resolver, reserved)
    if label is not None and label in reserved:
        raise InvalidOption(
            f"The label, {table.describe_column(label)}, is also in weights, margins, groups or ignore. Pick one use."
        )

    columns = select_feature_columns(table, options.features, resolver, ignored, {*row_value_columns.values(), label})
    if label is not None and options.features is not None and label in columns:
        raise make_label_conflict_error(table, label)
    if conflicts := filter_columns(columns, row_value_columns.values()):
        raise InvalidOption(
            f"{table.describe_column(conflicts[0])} cannot be both a feature and the weights or margins."
        )
    if not columns and schema is None:
        raise InvalidData(
            f"No column is left to be a feature: the table has {format_count(table.width, 'column')}, with the label. "
            "Check the options features, ignore and delimiter."
        )

    references = (
        _list_references("auto" if options.categorical is None else options.categorical) if schema is None else []
    )
    categorical = _resolve_named_columns(resolver, "categorical", references, columns)
    date_references = _list_typed_references(options.dates, options) if schema is None else []
    dates = _resolve_named_columns(resolver, "dates", date_references, columns)
    text_references = _list_typed_references(options.text, options) if schema is None else []
    texts = _resolve_named_columns(resolver, "text", text_references, columns)
    if conflicts := sorted(categorical & dates | categorical & texts | dates & texts):
        raise InvalidOption(
            f"{table.describe_column(conflicts[0])} is in more than one of categorical, dates and text. Pick one."
        )
    are_features_named = options.features is not None or (schema is not None and table.names is not None)
    return ColumnRoles(
        columns=columns,
        reserved=reserved,
        label=label,
        is_label_guessed=is_label_guessed,
        row_value_columns=row_value_columns,
        groups=groups,
        padding=[] if are_features_named else sorted({*table.padding} - reserved - {label}),
        missing=options.missing or _get_default_missing_policy(table, schema),
        categorical_references=references,
        categorical=categorical,
        declared_categorical=set(filter_columns(columns, table.categorical if "auto" in references else ())),
        dates=dates,
        infers_dates="auto" in date_references,
        texts=texts,
        infers_texts="auto" in text_references,
    )


def select_feature_columns(
    table: Table,
    features: Sequence[str | int] | None,
    resolver: ColumnResolver,
    ignored: Collection[int],
    assigned: Collection[int | None] = (),
) -> Sequence[int]:
    """Return the columns that the option `features` names, or by default all that have no other role."""
    if features is None:
        return exclude_columns(range(table.width), {*ignored, *assigned, *table.index_columns, *table.padding})
    columns = [column for column in resolver.resolve_all("features", features) if column not in ignored]
    if len(set(columns)) < len(columns):
        duplicate, _ = Counter(columns).most_common(1)[0]
        raise InvalidOption(f"features lists a column twice: {table.describe_column(duplicate)}. List each once.")
    return columns


def make_label_conflict_error(table: Table, label: int) -> InvalidOption:
    return InvalidOption(
        f"The label would be {table.describe_column(label)}, a feature. Name the right one with label."
    )


def _list_references(option_value: str | Sequence[str | int]) -> Sequence[str | int]:
    """Return the value of an option that is `auto`, `none` or a list of columns, as a list."""
    references = [option_value] if isinstance(option_value, str) else option_value
    return [] if references == ["none"] else references


def _list_typed_references(
    option_value: str | Sequence[str | int] | None, options: LabelledOptions
) -> Sequence[str | int]:
    return _list_references(options.column_default if option_value is None else option_value)


def _resolve_named_columns(
    resolver: ColumnResolver, option: str, references: Sequence[str | int], columns: Sequence[int]
) -> set[int]:
    """Return those of `columns` that `references` name, apart from `auto`."""
    named = resolver.resolve_all(option, (reference for reference in references if reference != "auto"))
    return set(filter_columns(columns, named))


def _get_default_missing_policy(table: Table, schema: InputSchema | None) -> Missing:
    if schema is not None:
        return "drop" if schema.origin.missing == "drop" else "keep"
    # A null in a program's unnamed matrix is more likely a bug than a missing value.
    return "keep" if table.is_from_file or table.names is not None else "error"


def _select_label_column(
    table: Table,
    options: LabelledOptions,
    schema: InputSchema | None,
    resolver: ColumnResolver,
    reserved: Collection[int],
) -> tuple[int | None, bool]:
    """Return the label column, and whether it was chosen only because it is the last."""
    if table.labels is not None:
        if options.label is not None:
            raise InvalidOption("label names a column, but this body keeps its labels apart. Leave the option out.")
        return None, False
    if options.label is not None:
        return resolver.resolve_one("label", options.label), False
    label = None if schema is None else _find_training_label(table, schema, resolver, reserved)
    # The substring test avoids normalizing every name of a wide table.
    if label is None and any("label" in name.lower() for name in table.names or ()):
        label = resolver.find_by_name("label", reserved)
    if label is not None:
        return label, False
    excluded = {*reserved, *table.index_columns, *table.padding}
    last_column = next((column for column in reversed(range(table.width)) if column not in excluded), None)
    if last_column is None:
        raise InvalidData("No column is left to be the label. Check ignore, or name one with label.")
    return last_column, True


def _find_training_label(
    table: Table, schema: InputSchema, resolver: ColumnResolver, reserved: Collection[int]
) -> int | None:
    """Return the column of `table` that corresponds to the label of the training table."""
    reference = schema.origin.label
    if isinstance(reference, str):
        return resolver.find_by_name(reference, reserved)
    if schema.origin.positions is None:
        has_same_layout = table.names is not None
    else:
        has_same_layout = table.names is None and table.width == schema.width
    if reference and has_same_layout and reference <= table.width and reference - 1 not in reserved:
        return reference - 1
    return None
