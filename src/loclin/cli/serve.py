"""loclin serve"""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from loclin.cli.learn import recovered
from loclin.cli.options import ModelFile, NewClasses, SaveEvery, TrackDrift, option
from loclin.cli.terminal import working
from loclin.errors import ResourceError
from loclin.progress import say


def serve(
    model_file: ModelFile,
    host: Annotated[str, option("ADDRESS", "Any but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, option("N", "0 picks a free one.", min=0, max=65535)] = 8000,
    token_file: Annotated[
        Path | None, option("FILE", "Holds the token to ask for. Default: $LOCLIN_TOKEN.")
    ] = None,
    read_only: Annotated[
        bool, option("--read-only", "Never write MODEL, and follow its replacements.")
    ] = False,
    track_drift: TrackDrift = None,
    save_every: SaveEvery = 60,
    new_classes: NewClasses = False,
    keep_alive: Annotated[
        float, option("SECONDS", "How long a connection may idle between requests.", min=0)
    ] = 75,
) -> None:
    """Predict, explain and learn over HTTP. The page /docs lists the routes.

    For example: loclin serve shop.loclin --port 8000
    """
    try:
        from loclin.server.app import listen, run
        from loclin.server.guard import check_exposure
    except ModuleNotFoundError as error:
        message = f"serve needs {error.name}: install loclin with its serve extra"
        raise ResourceError(message) from None
    from loclin.model.file.atomic import sole_writer
    from loclin.model.file.storage import load
    from loclin.server.model_file import WatchedFile
    from loclin.server.service import Service

    token = os.environ.get("LOCLIN_TOKEN") or None
    if token_file:
        token = token_file.read_text("utf-8-sig", "replace").strip()
    check_exposure(host, token)
    with ExitStack() as stack:
        read_only = read_only or load(model_file).settings.kind == "svc"
        if not read_only:
            stack.enter_context(sole_writer(model_file))
        listener = stack.enter_context(listen(host, port))
        with working(bar=False):
            if read_only:
                service = Service(WatchedFile(model_file), tell=say)
            else:
                work = model_file, track_drift, save_every
                service = Service(recovered(model_file), *work, new_classes=new_classes, tell=say)
        stack.callback(service.close)
        address = f"[{host}]" if ":" in host else host
        say(f"Serving {model_file} at http://{address}:{listener.getsockname()[1]}/docs")
        run(service, listener, token, keep_alive)
