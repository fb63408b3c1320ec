"""The notes on a stream, each of which its user is told once."""

from collections.abc import Sequence

from loclin.errors import Concern

SKIPS_ROWS = Concern("Rows without a target are skipped.")


class StreamNotes:
    def __init__(self, told: tuple[str, ...] = ()) -> None:
        self._lasting, self._told = told, set(told)
        self._inferred: tuple[str, ...] = ()
        self._has_news = False

    @property
    def all(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self._lasting + self._inferred))

    def add(self, notes: Sequence[str]) -> bool:
        """Return whether any of them is new."""
        if new := [note for note in notes if note not in self._lasting]:
            self._lasting, self._has_news = (*self._lasting, *new), True
        return bool(new)

    def set_inferred(self, notes: tuple[str, ...]) -> None:
        """Replace the notes of a warm-up's last start, since it infers all afresh."""
        self._inferred, self._has_news = notes, True

    def take_new(self) -> list[str]:
        """Return the notes that came since the last call."""
        if not self._has_news:  # as for nearly every row
            return []
        new = [note for note in self.all if note not in self._told]
        self._told.update(new)
        self._has_news = False
        return new
