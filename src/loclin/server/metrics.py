"""What the service counts, for Prometheus."""

import time
from collections.abc import Callable, Collection, Iterator
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from loclin.progress import BEYOND_RANGE, UNSEEN_CATEGORIES
from loclin.training.online.progressive_metrics import ProgressiveMetrics

_SECONDS = 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10
_UNUSUAL = {BEYOND_RANGE: "a value beyond the training range"}
_UNUSUAL[UNSEEN_CATEGORIES] = "an unseen category"


class Metrics(Collector):
    """No label holds anything that a client sent, so clients cannot add series."""

    def __init__(self, health: Callable[[], dict[str, Any]]) -> None:
        self._health, self.progressive = health, ProgressiveMetrics()
        self.registry = CollectorRegistry()
        ours: dict[str, Any] = {"namespace": "loclin", "registry": self.registry}
        self.requests = Counter("requests", "Requests answered.", ["route", "status"], **ours)
        self.seconds = Histogram(
            "request_seconds", "From headers to answer.", ["route"], buckets=_SECONDS, **ours
        )
        self.replacements = Counter("replacements", "Of the model file.", ["outcome"], **ours)
        self._rows = Counter("predicted_rows", "Rows that /predict has scored.", **ours)
        self._unusual_rows = {
            what: Counter(f"{what}_rows", f"Predicted rows with {text}.", ["column"], **ours)
            for what, text in _UNUSUAL.items()
        }
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    def add_predictions(self, n_rows: int, unusual: dict[str, dict[str, dict[str, Any]]]) -> None:
        """Count predicted rows, and their unusual values as `progress.by_column` gives them."""
        self._rows.inc(n_rows)
        for what, columns in unusual.items():
            for column, found in columns.items():
                self._unusual_rows[what].labels(column).inc(found["rows"])

    def collect(self) -> Iterator[Metric]:
        health = self._health()
        model = {name: str(value) for name, value in health["model"].items()}
        yield InfoMetricFamily("loclin_model", "The model that is served.", model)
        yield GaugeMetricFamily("loclin_model_rows", "Rows that it has learned.", health["rows"])
        stale = "1 if its file was refused or cannot be saved."
        yield GaugeMetricFamily("loclin_model_stale", stale, health["stale"])
        scores = GaugeMetricFamily(
            "loclin_progressive",
            "Figures of the rows sent to /learn, each scored before it was learned.",
            labels=["figure", "over"],
        )
        overall = self.progressive.summary()
        recent = overall.pop("window")
        for over, figures in ("all", overall), ("window", recent):
            for name, value in figures.items():
                if value is not None:
                    scores.add_metric([name, over], value)
        yield scores


class Measured:
    """ASGI middleware that counts and times every request, refused ones too."""

    def __init__(self, app: ASGIApp, metrics: Metrics, routes: Collection[str]) -> None:
        self._app, self._metrics, self._routes = app, metrics, routes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = time.perf_counter()

        async def counted(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = scope["path"] if scope["path"] in self._routes else "other"
                self._metrics.requests.labels(route, message["status"]).inc()
                self._metrics.seconds.labels(route).observe(time.perf_counter() - start)
            await send(message)

        await self._app(scope, receive, counted)
