"""What the service counts, for Prometheus."""

import time
from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from loclin.model.model import Model
from loclin.progress import BEYOND_RANGE, UNSEEN_CATEGORIES
from loclin.training.online.progressive_metrics import ProgressiveMetrics

_SECONDS = 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10
_STATUSES = 200, 401, 403, 404, 405, 413, 415, 422, 500, 503
_MOST_COLUMNS = 1000  # that have a series before they have a count
_UNUSUAL = {BEYOND_RANGE: "a value beyond the training range"}
_UNUSUAL[UNSEEN_CATEGORIES] = "an unseen category"


class Metrics(Collector):
    """No label holds anything that a client sent, so clients cannot add series.

    Counters start at 0, since Prometheus sees no increase in a series that first appears at 1.
    """

    def __init__(self, health: Callable[[], dict[str, Any]]) -> None:
        self._health, self.progressive = health, ProgressiveMetrics()
        self.registry = CollectorRegistry()
        ours: dict[str, Any] = {"namespace": "loclin", "registry": self.registry}
        self.requests = Counter("requests", "Requests answered.", ["route", "status"], **ours)
        self.seconds = Histogram(
            "request_seconds", "From headers to answer.", ["route"], buckets=_SECONDS, **ours
        )
        self.replacements = Counter("replacements", "Of the model file.", ["outcome"], **ours)
        for outcome in "served", "refused":
            self.replacements.labels(outcome)
        self._has_lasting_id = False
        self._rows = Counter("predicted_rows", "Rows that /predict has scored.", **ours)
        self._unusual_rows = {
            what: Counter(f"{what}_rows", f"Predicted rows with {text}.", ["column"], **ours)
            for what, text in _UNUSUAL.items()
        }
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    def start_on(self, model: Model) -> None:
        """Prepare the series of a model that is served from now on."""
        encoder, self._has_lasting_id = model.encoder, model.online is None
        numbers = np.unique(encoder.feature_columns[: encoder.n_dense]).tolist()
        texts = [encoder.schema.text_columns[slot] for slot in encoder.used_text_columns]
        for what, columns in (BEYOND_RANGE, numbers), (UNSEEN_CATEGORIES, texts):
            for column in columns[:_MOST_COLUMNS]:
                self._unusual_rows[what].labels(encoder.column_name(column))

    def add_predictions(self, n_rows: int, unusual: dict[str, dict[str, dict[str, Any]]]) -> None:
        """Count predicted rows, and their unusual values as `progress.by_column` gives them."""
        self._rows.inc(n_rows)
        for what, columns in unusual.items():
            for column, found in columns.items():
                self._unusual_rows[what].labels(column).inc(found["rows"])

    def collect(self) -> Iterator[Metric]:
        health = self._health()
        model = {name: str(value) for name, value in health["model"].items()}
        if health["learns"] or not self._has_lasting_id:  # each save would add a series
            del model["id"], model["since"]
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
        for route in *routes, "other":
            metrics.seconds.labels(route)
            for status in _STATUSES:
                metrics.requests.labels(route, status)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = time.perf_counter()

        async def counted(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = scope["path"] if scope["path"] in self._routes else "other"
                self._metrics.requests.labels(route, message["status"]).inc()
                self._metrics.seconds.labels(route).observe(time.perf_counter() - start)
            await send(message)

        await self._app(scope, receive, counted)
