"""Operations on sequences of column indices that preserve a `range`, which takes constant memory at any width."""

from collections.abc import Collection, Iterable, Sequence


def exclude_columns(columns: Sequence[int], excluded: Collection[int | None]) -> Sequence[int]:
    if isinstance(columns, range) and not any(column in columns for column in excluded if column is not None):
        return columns
    return [column for column in columns if column not in excluded]


def concatenate_columns(columns: Sequence[int], appended: Sequence[int]) -> Sequence[int]:
    return [*columns, *appended] if appended else columns


def filter_columns(columns: Collection[int], candidates: Iterable[int]) -> list[int]:
    """Return the `candidates` that are in `columns`, in ascending order."""
    candidate_set = set(candidates)
    if not candidate_set:
        return []
    if isinstance(columns, range):
        return sorted(column for column in candidate_set if column in columns)
    return sorted(candidate_set.intersection(columns))
