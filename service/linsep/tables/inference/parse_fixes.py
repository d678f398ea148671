"""Reports the cells of a training column that could not be parsed, with the fixes that are safe to apply."""

from linsep.errors import Fix
from linsep.errors.messages import format_values
from linsep.recipe.missing_values import DOT_MARKERS, NUMERIC_MISSING_MARKERS, MissingValueMarkers
from linsep.schemas.cell_text import MISSING_MARKERS, clean_text
from linsep.tables.inference.cell_reader import CellReader, ParseFailures
from linsep.tables.inference.content_types import LOW_CARDINALITY, MAX_TYPO_FRACTION
from linsep.tables.inference.faults import format_fix
from linsep.tables.inference.labels import LabelColumn
from linsep.tables.inference.roles import ColumnRoles

_MAX_FREQUENT_MARKERS = 3
"""Up to this many words without digits may mark missing values in any number of rows."""
_MAX_RARE_MARKERS = 20
_MAX_MARKER_LENGTH = 40


def report_parse_failures(
    cells: CellReader, roles: ColumnRoles, labels: LabelColumn, column: int, failures: ParseFailures, *, is_text: bool
) -> None:
    """Report `failures`. For a few bad cells the first fix reads them as missing, and else there is no fix.

    A client may apply the first fix unseen, so that must neither drop a sound column nor change any label.
    """
    ignore_fix = cells.make_ignore_fix(column)
    encode_fix = {"categorical": [*roles.categorical_references, cells.resolver.get_reference(column)]}
    advice = f"To skip the column use {format_fix(ignore_fix)}. To one-hot encode it use {format_fix(encode_fix)}."
    is_low_cardinality = failures.column_value_count <= LOW_CARDINALITY
    fixes = [encode_fix, ignore_fix] if is_text or is_low_cardinality else [ignore_fix, encode_fix]
    is_rare = failures.row_count <= max(1, MAX_TYPO_FRACTION * cells.row_count)
    words = [] if is_text or roles.missing == "error" else _list_marker_candidates(failures, is_rare=is_rare)
    marker_fix = _build_marker_fix(cells, labels, words) if words else None
    if marker_fix:
        advice = f"If it marks a missing value, list it in missing_values. {advice}"
        fixes.insert(0, marker_fix)
    elif words:
        advice = f"Leave the cell empty: {format_values(words)} in missing_values would change the labels. {advice}"
        fixes = []
    elif is_rare and not is_text:
        fixes = []
    cells.report_fault(column, f"{failures.detail} {advice}", fixes)


def _list_marker_candidates(failures: ParseFailures, *, is_rare: bool) -> list[str]:
    """Return the texts of `failures` if all of them could stand for a missing value."""
    words = [clean_text(value) for value in failures.values if isinstance(value, str)]
    if len(words) < len(failures.values) or any(len(word) > _MAX_MARKER_LENGTH for word in words):
        return []
    if is_rare:
        return words if len(words) <= _MAX_RARE_MARKERS else []
    has_digits = any(character.isdigit() for word in words for character in word)
    return words if len(words) <= _MAX_FREQUENT_MARKERS and not has_digits else []


def _build_marker_fix(cells: CellReader, labels: LabelColumn, words: list[str]) -> Fix | None:
    """Return the option `missing_values` with `words` added, or None if that would change which labels are missing."""
    markers = cells.markers.given
    if markers is None:
        # The option replaces the default markers in every column, so omit those that are categories in this table.
        raw_columns = (raw_column for column, raw_column in cells.raw_columns.items() if column != labels.column)
        categories = {value for raw_column in raw_columns for value in raw_column.values if isinstance(value, str)}
        classes = {clean_text(value) for value, _ in labels.count_values() if isinstance(value, str)}
        defaults = (MISSING_MARKERS | (NUMERIC_MISSING_MARKERS - DOT_MARKERS - categories)) - classes
        markers = [*sorted({*defaults, *labels.list_markers()} - {""})]
    extended = MissingValueMarkers([*markers, *words])
    if any(extended.is_missing(value) for value, _ in labels.count_values()):
        return None
    return {"missing_values": extended.given}
