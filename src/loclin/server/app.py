"""The service's routes, and running them."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import Body, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, ConfigDict, Field

from loclin.errors import DataError, ResourceError
from loclin.scoring.choosing import request_of
from loclin.server.connections import Server
from loclin.server.guard import Guard
from loclin.server.metrics import Measured
from loclin.server.page import HEADERS, page
from loclin.server.service import Service
from loclin.version import __version__

MOST_ROWS, MOST_EXPLAINED = 10_000, 100
_POLL_SECONDS = 0.2


class RowsBody(BaseModel):
    model_config = ConfigDict(extra="forbid")

    rows: list[Any] = Field(
        min_length=1,
        max_length=MOST_ROWS,
        description="Each an object by column name, an array, or an object by sparse index.",
    )


class PredictBody(RowsBody):
    interval: float | None = Field(
        None, gt=0, lt=1, description="For a regressor's bounds: their coverage, such as 0.9."
    )


class LearnBody(RowsBody):
    targets: list[Any] = Field(description="A label or a value for each row.")


class ExplainBody(RowsBody):
    rows: list[Any] = Field(min_length=1, max_length=MOST_EXPLAINED, description="As to /predict.")
    label: bool | int | float | str | None = Field(
        None, description="The class to explain. Default: the predicted one, or the second of two."
    )
    local: bool = Field(False, description="Give the terms of each row's local linear model.")


class ChooseBody(BaseModel):
    model_config = ConfigDict(extra="forbid")

    context: dict[str, Any] = Field(description="The columns that all candidates share.")
    candidates: list[Any] | dict[str, Any] = Field(
        description="The other columns: an object for each candidate, or an array for each column."
    )
    k: int = Field(1, description="How many to choose.")
    value: str | None = Field(None, description="A candidates' column that multiplies the score.")
    explore: bool = Field(True, description="False takes the highest scores.")
    label: bool | int | float | str | None = Field(
        None, description="The wanted outcome. Labels such as 0 and 1, or no and yes, need none."
    )


class Chosen(BaseModel):
    positions: list[int] = Field(description="Among the candidates, from 0, the best first.")
    scores: list[float] = Field(description="Each one's prediction, times its value.")
    propensities: list[float] = Field(description="The chance that each had of being chosen.")


class Explanations(BaseModel):
    explanations: list[dict[str, Any]] = Field(
        description="For each row its prediction, and its score as a baseline plus reasons."
    )


class Predictions(BaseModel):
    predictions: list[Any] = Field(description="A label or a value for each row.")
    classes: list[Any] | None = Field(None, description="The labels; absent for regression.")
    probabilities: list[list[float]] | None = Field(None, description="By row, then by class.")
    lower: list[float] | None = Field(None, description="With an interval, each row's bound.")
    upper: list[float] | None = Field(None, description="Likewise.")
    beyond_range: dict[str, Any] | None = Field(
        None, description="By column, the rows beyond the training range and an example, if any."
    )
    unseen_categories: dict[str, Any] | None = Field(None, description="The same for categories.")


class Learned(BaseModel):
    learned: int = Field(description="The rows of this request.")
    rows: int = Field(description="All that the model has learned.")
    new_classes: list[Any] | None = Field(None, description="Those that it brought, if any.")


class Health(BaseModel):
    status: str = Field(description="ok, or why learning waits. Predictions go on either way.")
    rows: int = Field(description="All that the model has learned.")
    learns: bool = Field(description="False if the service is read-only.")
    stale: bool = Field(description="True if the model's file was refused, or cannot be saved.")
    model: dict[str, Any] = Field(
        description="Its id (the start of its file's SHA-256), kind and task, and since when it "
        "has been served."
    )


def create_app(service: Service, token: str | None) -> Measured:
    @contextlib.asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async def poll() -> None:
            while True:
                await asyncio.sleep(_POLL_SECONDS)
                await service.keep_saved()
                await service.keep_current()

        polling = asyncio.create_task(poll())
        yield
        polling.cancel()

    # The stock pages would load scripts from another site.
    app = FastAPI(
        title="loclin",
        version=__version__,
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
        redirect_slashes=False,  # behind a proxy, a redirect would lose its TLS and its prefix
    )
    # The page needs no token, so with one it must not give the columns and classes away.
    example = {"rows": [{"column": 0} if token else service.served.example]}
    labelled = example | {
        "targets": [0] if token else service.served.model.encoder.classes[:1] or [0]
    }

    @app.post("/predict", response_model=Predictions)
    async def predict(body: Annotated[PredictBody, Body(examples=[example])]) -> JSONResponse:
        """Score rows. The model does not change."""
        return JSONResponse(await service.predict(body.rows, body.interval))

    @app.post("/explain", response_model=Explanations)
    async def explain(body: Annotated[ExplainBody, Body(examples=[example])]) -> JSONResponse:
        """Split each row's score among its columns, and name the anchors that gave it."""
        return JSONResponse(await service.explain(body.rows, body.label, body.local))

    offer = {"context": {}, "candidates": example["rows"]}

    @app.post("/choose", response_model=Chosen)
    async def choose(body: Annotated[ChooseBody, Body(examples=[offer])]) -> JSONResponse:
        """Choose the best candidates, and explore where little is known. No prediction changes."""
        return JSONResponse(await service.choose(request_of(**dict(body))))

    @app.post("/learn", response_model=Learned)
    async def learn(body: Annotated[LearnBody, Body(examples=[labelled])]) -> JSONResponse:
        """Learn rows in order, all or none. Once answered with 200, they survive a crash."""
        if service.learner is None:
            return JSONResponse({"detail": "this service is read-only"}, 403)
        return JSONResponse(await service.learn(body.rows, body.targets))

    @app.get("/health", response_model=Health)
    async def health() -> JSONResponse:
        """Whether all is well, and which model is served."""
        return JSONResponse(service.health())

    @app.get("/metrics", response_class=PlainTextResponse)
    async def metrics() -> Response:
        """Requests, latency, unusual values by column and the progressive score, for Prometheus."""
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/docs", include_in_schema=False)
    async def docs() -> HTMLResponse:
        return HTMLResponse(page(app.openapi()), headers=HEADERS)

    @app.exception_handler(DataError)
    @app.exception_handler(ResourceError)
    async def refuse(_: Request, error: Exception) -> JSONResponse:
        detail = str(error).encode(errors="backslashreplace").decode()
        return JSONResponse({"detail": detail}, 422 if isinstance(error, DataError) else 503)

    @app.exception_handler(RequestValidationError)
    async def refuse_shape(request: Request, error: RequestValidationError) -> JSONResponse:
        first = error.errors()[0]
        field = next((part for part in first["loc"][1:] if isinstance(part, str)), "body")
        return await refuse(request, DataError(f"{field[:60]}: {first['msg']}"))

    return Measured(Guard(app, token), service.metrics, {"/docs", *app.openapi()["paths"]})


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        raise ResourceError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    # Connections inherit this. Without it, a body would wait for its header to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run(service: Service, listener: socket.socket, token: str | None, keep_alive: float) -> None:
    """Serve until SIGINT or SIGTERM, and finish the requests in progress."""
    with contextlib.suppress(KeyboardInterrupt):
        Server(create_app(service, token), listener, keep_alive=keep_alive).run([])
