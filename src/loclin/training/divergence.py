"""When any learner has run away."""

from loclin.errors import DivergenceError
from loclin.settings import InverseTime


def check_divergence(size: float, limit: float, rate: float | InverseTime | str) -> None:
    """Refuse a loss or a weight that is not below its limit, as NaN never is."""
    if not size < limit:
        raise divergence(rate)


def divergence(rate: float | InverseTime | str) -> DivergenceError:
    if isinstance(rate, str):
        return DivergenceError("Training diverged at every learning rate: standardise the columns.")
    smaller = (
        InverseTime(rate.c1 / 10, rate.c2) if isinstance(rate, InverseTime) else f"{rate / 10:g}"
    )
    return DivergenceError(
        f"Training diverged at the learning rate {rate}. "
        f"Try a smaller one, such as {smaller}, or auto."
    )
