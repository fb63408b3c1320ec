"""A stream's loss curve, in bins of rows, since one row's loss would give its target away."""

from dataclasses import replace

import numpy as np

from loclin.model.history import History, Recorder

_FEWEST_ROWS = 50  # in a bin, unless the user gave a window
# Sums of multiples of this are exact, so they do not depend on where the stream is cut.
_STEP = 2.0**-24
_LARGEST = 2.0**16
_MOST_WAITING = 4096


class LossCurve:
    def __init__(self, window: int | None, saved: History | None = None) -> None:
        """Start afresh, or from what `history` gave. Raises ValueError if that is damaged."""
        saved = saved or History(bin_rows=window or _FEWEST_ROWS)
        if len(saved.losses) != -(-saved.rows // saved.bin_rows):
            raise ValueError("the losses do not fit the rows")
        self._recorder = Recorder(window)
        self._recorder.resume(_on_grid(saved.losses * saved.weights), saved)
        self._waiting, self._count = np.zeros(_MOST_WAITING, np.float32), 0

    @property
    def n_rows(self) -> int:
        return self._recorder.rows + self._count

    def room_for(self, n_rows: int) -> np.ndarray:
        """Return the array to fill with the next rows' losses, which may be up to 4,096."""
        if self._count + n_rows > _MOST_WAITING:
            self._record()
        self._count += n_rows
        return self._waiting[self._count - n_rows : self._count]

    def history(self) -> History:
        self._record()
        history = self._recorder.history("adagrad")
        mean = _on_grid(history.losses * history.weights).sum() / max(history.rows, 1)
        return replace(history, passes=1, pass_losses=np.array([mean]))

    def _record(self) -> None:
        self._recorder.add(_on_grid(np.minimum(self._waiting[: self._count], _LARGEST)))
        self._count = 0


def _on_grid(losses: np.ndarray) -> np.ndarray:
    return np.rint(np.nan_to_num(losses).astype(np.float64) / _STEP) * _STEP
