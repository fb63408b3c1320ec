"""Everything that the commands print. Results go to stdout, messages and progress to stderr."""

import json
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from loclin.progress import Progress, notes_on_counts, printable, silent

_QUIET_SECONDS = 0.3  # a shorter job shows no bar


def say(*messages: str) -> None:
    for message in messages:
        print(printable(message), file=sys.stderr)


def show_json(result: dict[str, Any]) -> None:
    print(json.dumps(result, allow_nan=False))


def show_table(rows: Iterable[Sequence[object]], *, left: int = 1) -> None:
    """Print aligned columns: the first `left` of them to the left, the rest to the right."""
    from rich.cells import cell_len

    cells = [[cell(value) for value in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        gaps = [" " * (width - cell_len(text)) for text, width in zip(row, widths, strict=True)]
        padded = [text + gaps[i] if i < left else gaps[i] + text for i, text in enumerate(row)]
        print("  ".join(padded).rstrip())


def cell(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:#.4g}".rstrip(".")
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    return printable(str(value)).replace("\n", r"\n")


@contextmanager
def counting() -> Iterator[Counter[str]]:
    """A count of odd values and rows, which is reported once the work is done."""
    counts: Counter[str] = Counter()
    yield counts
    say(*notes_on_counts(counts))


@contextmanager
def working(*, bar: bool = True) -> Iterator[Progress]:
    """Announce compilation and, on a terminal, draw the progress that is reported."""
    from numba.core import event

    from loclin.kernels.runtime.cache import writable_folder

    class Announcer(event.Listener):
        """Numba tells it only of a real compilation, not of code read from the cache."""

        announced = False

        def on_start(self, _: object) -> None:
            if not self.announced:
                self.announced = True
                promise = ", and is not repeated" if writable_folder() else ""
                say(f"Compiling for this processor. This takes some seconds{promise}.")

        def on_end(self, _: object) -> None:
            """Numba requires this method."""

    with event.install_listener("numba:compile", Announcer()), _Bar() as drawn:
        yield drawn.update if bar else silent


class _Bar(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self._due = time.monotonic() + _QUIET_SECONDS
        self._bar: Any = None
        self._stage: str | None = None

    def update(self, stage: str, fraction: float | None) -> None:
        if self._bar is None:
            if time.monotonic() < self._due or not sys.stderr.isatty():
                return
            from rich.console import Console
            from rich.progress import Progress as Bar

            bar = Bar(console=Console(stderr=True), transient=True, redirect_stdout=False)
            self._bar = self.enter_context(bar)
        if stage != self._stage:
            if self._stage is not None:
                self._bar.remove_task(self._task)
            self._stage = stage
            self._task: int = self._bar.add_task(stage, total=None if fraction is None else 1)
        self._bar.update(self._task, completed=fraction)
