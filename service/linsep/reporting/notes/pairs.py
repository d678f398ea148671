"""Combines the notes of several pairs of classes."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from linsep.errors.messages import format_count
from linsep.recipe.dataset import Dataset
from linsep.schemas.model import Note
from linsep.training.methods.programs.pairs import ClassPair

MAX_NOTES_PER_CODE = 3


def add_pair_prefix(data: Dataset, pair: ClassPair, notes: Iterable[Note]) -> list[Note]:
    """With three or more classes, start each message with the labels of `pair`."""
    if len(data.classes) == 2:
        return list(notes)
    prefix = f"{data.classes[pair.positive]} against {data.classes[pair.negative]}"
    return [note.model_copy(update={"message": f"{prefix}: {note.message}"}) for note in notes]


def limit_repeated_notes(notes: Sequence[Note]) -> Iterator[Note]:
    """Yield the first MAX_NOTES_PER_CODE notes of each code. The last of those says how many were omitted."""
    total_counts = Counter(note.code for note in notes)
    seen_counts = Counter[str]()
    for note in notes:
        seen_counts[note.code] += 1
        omitted_count = total_counts[note.code] - MAX_NOTES_PER_CODE
        if seen_counts[note.code] == MAX_NOTES_PER_CODE and omitted_count > 0:
            suffix = f"This note is omitted for {format_count(omitted_count, 'more pair')}."
            yield note.model_copy(update={"message": f"{note.message} {suffix}"})
        elif seen_counts[note.code] <= MAX_NOTES_PER_CODE:
            yield note
