"""From the user's monotone constraints to the features that they bind.

A model is monotone in a feature if each of its terms is. So that feature has linear weights of one
sign and ordered leaves, and no other term may read it.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from loclin.columns.cells import listed, quoted
from loclin.columns.schema import Schema
from loclin.errors import Concern, DataError, SettingsError, hint
from loclin.io.header import Header
from loclin.preprocessing.encoder import Encoder
from loclin.preprocessing.labels import Label
from loclin.preprocessing.placeholders import placeholders_in
from loclin.preprocessing.task import Sampler
from loclin.settings import Settings

NO_SIGNS = np.zeros((0, 2), np.int64)


def signs_by_key(settings: Settings, schema: Schema, width: int | None = None) -> dict[int, int]:
    """Return 1 or -1 for the key of each constrained number, or raise if one cannot be kept."""
    given = settings.monotonic_cst or {}
    if not isinstance(given, dict):
        given = dict(zip(_listed_columns(schema, len(given), width), given, strict=True))
    signs: dict[int, int] = {}
    for name, sign in given.items():
        if sign and signs.setdefault(_key_of(name, schema, width), sign) != sign:
            raise SettingsError(f"{quoted(name)} cannot be both increasing and decreasing.")
    return dict(sorted(signs.items()))


def signs_of(settings: Settings, encoder: Encoder) -> np.ndarray:
    """Return each constrained dense feature and its sign, as kernels/monotone.py takes them."""
    signs = np.array([*signs_by_key(settings, encoder.schema).items()], np.int64).reshape(-1, 2)
    keys = encoder.keys[: encoder.n_dense]
    if not np.isin(signs[:, 0], keys).all():
        raise ValueError("a constrained column is no dense feature")
    signs[:, 0] = keys.searchsorted(signs[:, 0])
    return signs


def check_classes(settings: Settings, classes: Sequence[Label]) -> None:
    if settings.monotonic_cst and len(classes) > 2:
        raise DataError(
            "Monotone constraints need regression or two classes, but the target has "
            f"{listed([*map(str, classes)], 5)}. If it is a quantity, "
            + hint("give --task regression.", "use a regressor.")
        )


def notes_on_constraints(settings: Settings, encoder: Encoder, sample: Sampler) -> list[str]:
    """Say what is kept, since with two classes a direction depends on which is meant."""
    signs, classes = signs_of(settings, encoder), encoder.classes
    what = f"probability of {quoted(classes[1])}" if len(classes) == 2 else "prediction"
    notes = []
    for sign, verb in ((1, "lowers"), (-1, "raises")):
        if names := [encoder.feature_name(feature) for feature in signs[signs[:, 1] == sign, 0]]:
            notes.append(f"A higher value never {verb} the {what} in: {listed(names, 10)}.")
    far = defaultdict(list)
    columns = sample(encoder.keys[signs[:, 0]]).T if len(signs) else ()
    for feature, values in zip(signs[:, 0].tolist(), columns, strict=False):
        for value in placeholders_in(values):
            far[value].append(encoder.feature_name(feature))
    for value, names in sorted(far.items())[:5]:
        notes.append(
            Concern(
                f"{value:.12g} stands far from all other values, but is ordered like them in: "
                f"{listed(names, 5)}. If it is a gap: "
                + hint(f"--missing={value:.12g}.", f'missing="{value:.12g}".')
            )
        )
    return notes


def _listed_columns(schema: Schema, count: int, width: int | None) -> Sequence[str]:
    """Return the names that a list of one sign a column stands for. Its length tells which."""
    given = [name for name in schema.header if name != schema.target]
    if not schema.features:
        given = [str(at + (schema.index_base or 0)) for at in range(width or count)]
    for names in (given, schema.inputs, schema.features):
        if len(names) == count:
            return names
    raise DataError(f"monotonic_cst has {count} entries, but the input has {len(given)} columns.")


def _key_of(name: str, schema: Schema, width: int | None) -> int:
    if not schema.features:
        if name.isdecimal() and (schema.index_base or 0) <= int(name) < (width or 2**31):
            return int(name)
        raise DataError(f"The constrained column {quoted(name)} is no index of the sparse input.")
    names = schema.header or schema.features
    header = Header(names, len(names), "the input")
    name = names[header.position(name, "The constrained column")]
    if name not in schema.features:
        problem = "it is the target, is ignored, or has another role"
    elif (column := schema.kind(at := schema.features.index(name))).calendar:
        problem = "it is a date, whose calendar parts recur. Give it as a number, such as of days"
    elif column.n_numbers != 1:
        problem = "it is not read as one number. If its values have an order, number them"
    elif getattr(column, "keeps_cell", False):
        problem = "its cells are also read as categories. Write them as plain numbers"
    else:
        return schema.number_columns.index(at)
    raise DataError(f"The model cannot be monotone in {quoted(name)}: {problem}.")
