"""Plots of models. They need Matplotlib, which the `plot` extra installs."""

try:
    from loclin.report.boundary import boundary
    from loclin.report.convergence import convergence
    from loclin.report.effects import effects
except ModuleNotFoundError as error:
    raise ImportError("loclin.plot needs Matplotlib: install loclin with its plot extra") from error

__all__ = ["boundary", "convergence", "effects"]
