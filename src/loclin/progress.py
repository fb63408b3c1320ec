"""How a long job reports its progress, and the unusual values that it found."""

import re
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from loclin.errors import Concern, for_command_line

# The stage's name, and the share of it that is done; None where the size is unknown.
Progress = Callable[[str, float | None], None]

BEYOND_RANGE, UNSEEN_CATEGORIES = "beyond_range", "unseen_categories"
DRIFT = "drift"
_HEADINGS = {BEYOND_RANGE: "Beyond the training range", UNSEEN_CATEGORIES: "Unseen categories"}
_HEADINGS[DRIFT] = "Drift from training"
_FORMS = dict.fromkeys(_HEADINGS, "rows: {rows:,}, such as {example!r}")
_FORMS[DRIFT] = "{cells}: {training:.0%} then, {now:.0%} now"
_NAMED_COLUMNS = 5
_BAR_WIDTH = 25

# Control and text-direction characters.
_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

_bar = ""  # what is drawn on the last line of standard error


def silent(stage: str, fraction: float | None) -> None:
    """Discard the progress."""


def say(*messages: str) -> None:
    """Print messages on standard error, in place of any progress bar."""
    for message in messages:
        _draw("")
        print(printable(for_command_line(message)), file=sys.stderr)


@contextmanager
def progress_bar(delay: float = 0) -> Iterator[Progress]:
    """Draw one line on standard error from `delay` seconds on, and erase it at the end."""
    due, firsts = time.monotonic() + delay, dict[str, tuple[float, float]]()

    def update(stage: str, fraction: float | None) -> None:
        now, line = time.monotonic(), stage
        if fraction is not None:
            start, first = firsts.setdefault(stage, (now, fraction))
            line = bar_line(stage, fraction)
            if now > start + 1 and first < fraction < 1:
                left = (now - start) * (1 - fraction) / (fraction - first)
                line += f" {timedelta(seconds=round(min(left, 1e8)))} left"
        if now >= due:
            _draw(line)

    try:
        yield update
    finally:
        _draw("")


def bar_line(stage: str, fraction: float) -> str:
    percent = int(100 * min(fraction, 1))
    return f"{stage} [{'#' * (percent * _BAR_WIDTH // 100):{_BAR_WIDTH}}] {percent:3}%"


def _draw(line: str) -> None:
    """Redraw with carriage returns alone, which notebooks show as terminals do."""
    global _bar
    if line != _bar:
        print("\r" + line.ljust(len(_bar)), end="" if line else "\r", file=sys.stderr, flush=True)
        _bar = line


@dataclass(frozen=True)
class InColumn:
    """A key in a counter of unusual values. When counts are added, the first example stays."""

    what: str  # BEYOND_RANGE or UNSEEN_CATEGORIES
    column: str
    example: float | str | None = field(compare=False)


@dataclass(frozen=True)
class Drifted:
    """A key in the same counter, for a column whose distribution has drifted since training."""

    column: str
    cells: str = field(compare=False)  # those whose share changed most, such as "above 52"
    training: float = field(compare=False)  # that share, then and now
    now: float = field(compare=False)


def by_column(counts: Counter[Any]) -> dict[str, dict[str, dict[str, Any]]]:
    """Nest counts as in {"beyond_range": {"age": {"rows": 1, "example": 35}}}, most rows first."""
    found: dict[str, dict[str, dict[str, Any]]] = {}
    for key, rows in counts.most_common():
        if isinstance(key, InColumn):
            found.setdefault(key.what, {})[key.column] = {"rows": rows, "example": key.example}
        elif isinstance(key, Drifted):
            change = {"cells": key.cells, "training": key.training, "now": key.now}
            found.setdefault(DRIFT, {})[key.column] = change
    return found


def totals(counts: Counter[Any]) -> dict[str, int]:
    """Return the counts that belong to no column."""
    return {name: count for name, count in counts.items() if isinstance(name, str) and count}


def notes_on_counts(counts: Counter[Any]) -> list[str]:
    columns, plain = by_column(counts), totals(counts)
    if UNSEEN_CATEGORIES in columns:
        plain.pop("unseen categories", None)
    notes = [f"{name.capitalize()}: {count:,}." for name, count in plain.items()]
    notes = [Concern(note) if note.startswith("Rows without") else note for note in notes]
    for what, found in columns.items():
        named = [
            f"{column!r} ({_FORMS[what].format(**each)})"
            for column, each in list(found.items())[:_NAMED_COLUMNS]
        ]
        more = f" and {len(found) - len(named):,} more" if len(found) > len(named) else ""
        notes.append(f"{_HEADINGS[what]}: {', '.join(named)}{more}.")
    return notes


def printable(text: str) -> str:
    """Escape the control characters in a user's text, so that it cannot drive a terminal."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)
