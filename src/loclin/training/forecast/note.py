"""Telling the user how later rows will be treated."""

import math

import numpy as np

from loclin.columns.calendar import DAY, HOUR
from loclin.columns.cells import listed, quoted
from loclin.errors import hint
from loclin.preprocessing.encoder import Encoder
from loclin.preprocessing.factors import factors_of
from loclin.training.forecast.level import UNDAMPED, Level
from loclin.training.forecast.series import Series
from loclin.training.forecast.timeline import YEAR, Timeline

_UNITS = {"years": YEAR, "days": DAY, "hours": HOUR, "minutes": 60}


def note_on(timeline: Timeline, level: Level, moving: list[Series]) -> str:
    encoder = timeline.encoder
    choice = "the level is held" if level.moves else "no overall change of level was found"
    if level.damping == UNDAMPED:
        choice = "the trend goes on undamped"
    elif level.damping:
        half_life = _duration(math.log(2) * level.damping * timeline.seconds)
        choice = f"the trend goes on, and its slope halves every {half_life}"
    note = f"Later rows, by {quoted(encoder.feature_name(timeline.clock))}: {choice}."
    if members := dict.fromkeys(member for series in moving for member in series.members):
        names = [_name(encoder, member) for member in members]
        note += f" Each value has a level of its own in: {listed(names, 5)}."
    if len(encoder.time_features) > 1 and not encoder.schema.time:
        return note + " If another date orders the rows, name it with " + hint("--time") + "."
    return note


def _duration(seconds: float) -> str:
    for unit, length in _UNITS.items():
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.3g} seconds"


def _name(encoder: Encoder, member: int) -> str:
    factors = factors_of(encoder)
    if member >= factors.count:
        return encoder.feature_name(member - factors.count)
    feature = encoder.n_dense + np.argmax(factors.factor_of == member)
    return encoder.column_name(encoder.feature_columns[feature])
