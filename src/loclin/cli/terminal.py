"""How the commands print. Results go to stdout, messages and progress to stderr."""

import json
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from loclin.progress import Progress, notes_on_counts, printable, progress_bar, say, silent
from loclin.scoring.figures import amount

_QUIET_SECONDS = 0.3  # a shorter job shows no bar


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
    if isinstance(value, float | None):
        return amount(value, 4)
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    return printable(str(value)).replace("\n", r"\n")


@contextmanager
def counting() -> Iterator[Counter[str]]:
    """Yield a counter of unusual values and rows, and report it once the work is done."""
    counts: Counter[str] = Counter()
    yield counts
    say(*notes_on_counts(counts))


@contextmanager
def working(*, bar: bool = True) -> Iterator[Progress]:
    """Announce compilation and, on a terminal, draw the progress that is reported."""
    from numba.core import event

    from loclin.kernels.runtime.cache import writable_folder

    class Announcer(event.Listener):
        """Numba calls it only when compiling, not when loading code from the cache."""

        announced = False

        def on_start(self, _: object) -> None:
            if not self.announced:
                self.announced = True
                promise = ", and is not repeated" if writable_folder() else ""
                say(f"Compiling for this processor. This takes some seconds{promise}.")

        def on_end(self, _: object) -> None:
            """Numba requires this method."""

    with event.install_listener("numba:compile", Announcer()), progress_bar(_QUIET_SECONDS) as draw:
        yield draw if bar and sys.stderr.isatty() else silent
