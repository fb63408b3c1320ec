"""Reading a slow pipe without holding back what has arrived."""

import queue
import threading
import time
from collections.abc import Iterator
from typing import Any

_PIPE_BYTES = 1 << 16
_HEAD_SECONDS = 0.25


def arrivals(stream: Any, size: int) -> Iterator[bytes]:
    """Yield whatever has arrived, up to about `size` bytes, waiting only when that is nothing.

    The first piece is held for a moment, since the columns are inferred from it.
    """
    arrived: queue.Queue[bytes | Exception] = queue.Queue(size // _PIPE_BYTES)

    def receive() -> None:
        try:
            while part := stream.read(_PIPE_BYTES):
                arrived.put(part)
            arrived.put(b"")
        except Exception as error:
            arrived.put(error)

    threading.Thread(target=receive, name="loclin-pipe", daemon=True).start()
    piece, is_head = bytearray(), True
    while part := arrived.get():
        if isinstance(part, Exception):
            raise part
        piece += part
        if is_head:
            time.sleep(_HEAD_SECONDS)
            is_head = False
        if arrived.empty() or len(piece) >= size:
            yield bytes(piece)
            piece.clear()
    yield bytes(piece)
