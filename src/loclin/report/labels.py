"""Users' text and plain numbers on a chart."""

from matplotlib.axis import Axis
from matplotlib.ticker import LogLocator, NullLocator

_SUFFIXES = (1e9, "B"), (1e6, "M"), (1e3, "k")


def as_label(value: object, longest: int = 40) -> str:
    """Shorten text to one line, and escape $, since Matplotlib reads a formula between two."""
    text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value))
    text = text if len(text) <= longest else f"{text[: longest - 1]}…"
    return text.replace("$", r"\$")


def percent_ticks(*axes: Axis) -> None:
    for axis in axes:
        axis.set_major_formatter(lambda x, _: f"{100 * x:.6f}".rstrip("0").rstrip(".") + "%")


def plain_ticks(axis: Axis) -> None:
    """Write ticks such as 250k, in place of a power of ten in the chart's corner."""
    low, high = sorted(axis.get_view_interval())
    size = max(-low, high)
    if not 1e-4 < size < 1e13 or size > 1e6 * (high - low):
        return  # plain numbers would be too long

    def text(value: float, _: object) -> str:
        for unit, suffix in _SUFFIXES:
            if size >= 10_000 and unit <= abs(value):
                return f"{value / unit:.12g}{suffix}"
        return f"{round(value, 12) + 0.0:.10g}"

    axis.set_major_formatter(text)


def log_ticks(axis: Axis, low: float, high: float) -> None:
    """Put a logarithmic axis's ticks at 1, 2 and 5 where there is room."""
    steps = (1, 2, 5) if high < 150 * low else (1, 3) if high < 3000 * low else (1,)
    axis.set_major_locator(LogLocator(subs=steps, numticks=8))
    axis.set_minor_locator(NullLocator())
