"""Which date orders the rows, and which features tell the time."""

from typing import NamedTuple, Self

import numpy as np

from loclin.columns.calendar import DAY
from loclin.kernels.records import Rows
from loclin.preprocessing.encoder import Encoder
from loclin.preprocessing.later_times import SQUEEZE, LaterTimes

YEAR = 365.2425 * DAY
_STRAY, _MARGIN = 0.002, 0.5  # such a share of the rows may lie so many spans beyond the others
_IN_STEP = 0.9  # the correlation of two dates that tell the same time
_LEAST_TIE = 0.5  # and of a number that never falls; a rare flag may do so by chance
_COMPARED_ROWS = 4000


class Timeline(NamedTuple):
    """Times are counted in spans of the training rows, from 0 to 1."""

    encoder: Encoder
    features: np.ndarray  # the clock, and then the dense features that keep in step with it
    lasts: np.ndarray  # float32: of those
    span: float  # in the clock's encoded units

    @classmethod
    def of(cls, encoder: Encoder, rows: Rows) -> Self | None:
        """Unless one is named, the clock is the date whose latest tenth is shortest.

        The day on which a table was made cuts its clock off sharply, where birthdays and due dates
        trail away.
        """
        assert encoder.ranges is not None
        dates, lasts = encoder.time_features, encoder.ranges[1].copy()
        times, shares = rows.dense[:, dates], [_STRAY, 0.9, 1 - _STRAY]
        firsts, lates, ends = np.quantile(times, shares, axis=0, method="nearest")
        # A mistyped year must not make all real dates earlier than the last.
        bounds = ends + _MARGIN * (ends - firsts)
        honest = np.where(times > bounds, ends, times).max(axis=0)
        lasts[dates] = np.where(lasts[dates] > bounds, honest, lasts[dates])
        tails = np.where(firsts < ends, (lasts[dates] - lates) * encoder.scales[dates], np.inf)
        at = tails.argmin() if encoder.clock is None else dates.searchsorted(encoder.clock)
        if firsts[at] >= ends[at]:
            return None
        clock, span = dates[[at]], float(lasts[dates[at]]) - float(firsts[at])
        alone = cls(encoder, clock, lasts[clock], span)
        features = np.append(clock, alone._in_step(rows.slice(0, _COMPARED_ROWS)))
        return cls(encoder, features, lasts[features], span)

    def _in_step(self, rows: Rows) -> np.ndarray:
        """Find the dates that follow the clock, and numbers that never fall, such as years."""
        dense = rows.dense[self.is_dated(rows)].astype(float)
        dense = dense[np.argsort(dense[:, self.clock], kind="stable")]
        is_rising = np.all(dense[1:] >= dense[:-1], axis=0)
        dense -= dense.mean(axis=0)
        norms = np.linalg.norm(dense, axis=0)
        correlations = dense[:, self.clock] @ dense / (norms * norms[self.clock] + 1e-30)
        is_date = np.isin(np.arange(len(norms)), self.encoder.time_features)
        is_in_step = np.where(
            is_date, correlations > _IN_STEP, is_rising & (correlations > _LEAST_TIE)
        )
        is_in_step &= ~self.encoder.is_date_part[: len(norms)]
        return np.setdiff1d(np.flatnonzero(is_in_step), self.clock)

    @property
    def clock(self) -> int:
        return int(self.features[0])

    @property
    def seconds(self) -> float:
        return self.span * float(self.encoder.scales[self.clock])

    @property
    def year(self) -> float:
        return YEAR / self.seconds

    @property
    def later_times(self) -> LaterTimes:
        return LaterTimes.squeezing(self.features, self.lasts, self.span)

    @property
    def later_span(self) -> float:
        """A span as the times of later rows are encoded."""
        return self.span * SQUEEZE

    @property
    def seasons(self) -> np.ndarray:
        """The dense features that follow the time of year."""
        return self._calendar_parts(365 * DAY, np.inf)

    @property
    def short_cycles(self) -> np.ndarray:
        """The hours and the weekdays."""
        return self._calendar_parts(0, 30 * DAY)

    def _calendar_parts(self, least_span: float, most_span: float) -> np.ndarray:
        schema = self.encoder.schema
        keys = [
            key
            for at in schema.times
            for key, part in enumerate(schema.kind(schema.number_columns[at]).calendar, at + 1)
            if least_span <= part.least_span < most_span
        ]
        return np.flatnonzero(np.isin(self.encoder.keys[: self.encoder.n_dense], keys))

    @property
    def other_numbers(self) -> np.ndarray:
        """The dense features that tell neither the time nor the season."""
        return np.delete(np.arange(self.encoder.n_dense), [*self.seasons, *self.features])

    def is_dated(self, rows: Rows) -> np.ndarray:
        """Mark the rows whose date is neither stray nor missing, which is encoded as 0."""
        times, keys = rows.dense[:, self.clock], self.encoder.keys
        return (times <= self.lasts[0]) & ((times != 0) | (~keys[self.clock] not in keys))

    def times(self, rows: Rows) -> np.ndarray:
        ahead = rows.dense[:, self.clock].astype(float) - self.lasts[0]
        return np.clip(1 + ahead / self.span, 0, 1)


def with_values(rows: Rows, features: np.ndarray, values: np.ndarray) -> Rows:
    dense = rows.dense.copy()
    dense[:, features] = values
    return rows._replace(dense=dense)
