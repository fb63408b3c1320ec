"""What the encoder decided, in words for the user."""

import numpy as np

from loclin.columns.cells import listed
from loclin.columns.keys import column_of, is_category, is_text
from loclin.errors import Concern, hint
from loclin.preprocessing.encoder import Encoder
from loclin.preprocessing.feature_map import LARGEST
from loclin.preprocessing.labels import Label
from loclin.preprocessing.statistics import Statistics
from loclin.preprocessing.task import NUMBERS_AS_CLASSES
from loclin.preprocessing.vocabulary import MAX_CATEGORIES
from loclin.settings import Settings


def notes_on(encoder: Encoder) -> list[str]:
    notes: list[str] = []
    if texts := encoder.schema.text_columns:
        used = column_of(encoder.keys[is_text(encoder.keys)])
        if unused := np.delete(texts, used).tolist():
            notes.append(Concern(f"Left out, as no value recurs: {_names(encoder, unused)}."))
        if is_category(encoder.keys).sum() >= MAX_CATEGORIES:
            notes.append(Concern(f"Only the {MAX_CATEGORIES:,} commonest categories are used."))
    low, high = encoder.limits
    if len(bounded := np.flatnonzero((low < high) & (high < LARGEST))):
        names = _names(encoder, encoder.feature_columns[bounded].tolist())
        notes.append(f"Extreme outliers are pulled in towards the other values in: {names}.")
    return notes + notes_on_placeholders(encoder)


def notes_on_placeholders(encoder: Encoder) -> list[str]:
    if not (found := encoder.placeholders):
        return []
    notes: list[str] = []
    columns = encoder.feature_columns[np.searchsorted(encoder.keys[: encoder.n_dense], found.keys)]
    for value in np.unique(found.values)[:5]:
        alike = columns[found.values == value].tolist()
        shown = encoder.schema.kind(alike[0]).show(float(str(value)), 1e9)
        word = str(shown).removesuffix(".0")
        notes.append(
            f"{word} stands far from all other values, so it is a flag of its own in: "
            f"{_names(encoder, alike)}. If it is a gap: "
            + hint(f"--missing {word}.", f'missing="{word}".')
        )
    return notes


def notes_on_reading(encoder: Encoder, statistics: Statistics, settings: Settings) -> list[str]:
    notes, seen, classes = [], statistics.labels, encoder.classes
    respelled = column_of(statistics.vocabulary.respelled_keys)
    if len(columns := np.setdiff1d(respelled, encoder.schema.word_columns)):
        names = _names(encoder, np.take(encoder.schema.text_columns, columns).tolist())
        notes.append(f"Spellings such as mW and MW stay apart where they recur, in: {names}.")
    if classes and seen and len(seen.labels) > len(classes):
        others = sorted(map(str, set(seen.labels) - set(classes)))
        joined = f"Labels that join the class of a commoner spelling: {listed(others, 5)}."
        notes.append(Concern(joined))
    if classes and settings.task is None and all(_is_number(label) for label in classes):
        notes.append(NUMBERS_AS_CLASSES)
    return notes


def _names(encoder: Encoder, columns: list[int]) -> str:
    return listed([encoder.column_name(column) for column in columns], 5)


def _is_number(label: Label) -> bool:
    return label.isdecimal() if isinstance(label, str) else not isinstance(label, bool)
