"""An HTTP server that silent, stalled or numerous clients cannot bring down.

Uvicorn waits for ever for a request, and accepts connections until no file can be opened, which
would leave none for saving the model.
"""

import asyncio
import socket
import sys
from typing import Any, cast

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

TIMEOUT_SECONDS = 10.0
_SLOWEST = 10_000  # bytes a second; a slower client counts as stalled
_MOST_CONNECTIONS = 512
_TICK = 0.1
_GRACE = 0.5  # seconds for which a connection may idle before it can be dropped for a new one


def most_connections() -> int:
    if sys.platform == "win32":
        return _MOST_CONNECTIONS
    import resource

    n_files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return _MOST_CONNECTIONS if n_files < 0 else min(_MOST_CONNECTIONS, n_files // 2)


class _Connection(H11Protocol):
    waited = 0.0  # seconds spent waiting for the client, less a credit for its bytes
    _n_unsent = 0

    @property
    def is_between_requests(self) -> bool:
        """Tell whether the last answer is sent. Uvicorn's keep-alive timer is then running."""
        return self.timeout_keep_alive_task is not None and not self._n_unsent

    def data_received(self, data: bytes) -> None:
        if self.is_between_requests:
            self.waited = 0.0
        self._credit(len(data))
        super().data_received(data)

    def on_response_complete(self) -> None:
        self.waited = 0.0
        super().on_response_complete()

    def tick(self) -> None:
        """Update `waited`. Counting ticks keeps the service's own delays from counting."""
        n_unsent, request = self.transport.get_write_buffer_size(), self.cycle
        self._credit(max(self._n_unsent - n_unsent, 0))
        self._n_unsent = n_unsent
        is_processing = request and not (request.more_body or request.response_complete or n_unsent)
        self.waited = 0.0 if is_processing else self.waited + _TICK

    def _credit(self, n_bytes: int) -> None:
        self.waited = max(self.waited - n_bytes / _SLOWEST, 0.0)


class Server(uvicorn.Server):
    """A server that accepts from its own listener. Start it with `run([])`."""

    def __init__(
        self,
        app: Any,
        listener: socket.socket,
        timeout: float = TIMEOUT_SECONDS,
        keep_alive: float = TIMEOUT_SECONDS,
    ) -> None:
        timeouts: dict[str, Any] = {
            "timeout_keep_alive": keep_alive,
            "timeout_graceful_shutdown": 10,
        }
        super().__init__(uvicorn.Config(app, log_level="warning", ws="none", **timeouts))
        self._listener, self._timeout, self._most = listener, timeout, most_connections()

    async def main_loop(self) -> None:
        tasks = asyncio.create_task(self._accept()), asyncio.create_task(self._drop_stalled())
        await super().main_loop()
        for task in tasks:
            task.cancel()

    @property
    def _connections(self) -> set[_Connection]:
        return cast(set[_Connection], self.server_state.connections)

    async def _accept(self) -> None:
        loop = asyncio.get_running_loop()
        self._listener.setblocking(False)
        while True:
            try:
                client, _ = await loop.sock_accept(self._listener)
                await self._make_room()
                await loop.connect_accepted_socket(self._new_connection, client)
            except OSError:  # the client has gone, or the system is out of files for now
                await asyncio.sleep(_TICK)

    def _new_connection(self) -> _Connection:
        return _Connection(self.config, self.server_state, self.lifespan.state)

    async def _make_room(self) -> None:
        """Drop the idlest connection. While all are busy, new ones wait in the backlog."""
        while len(self._connections) >= self._most:
            idlest = max(self._connections, key=lambda connection: connection.waited)
            if idlest.waited >= _GRACE:
                idlest.transport.abort()
            await asyncio.sleep(0 if idlest.waited >= _GRACE else _TICK)

    async def _drop_stalled(self) -> None:
        while True:
            await asyncio.sleep(_TICK)
            for connection in list(self._connections):
                connection.tick()
                if connection.waited > self._timeout and not connection.is_between_requests:
                    connection.transport.abort()  # close would wait for the reply to be read
