import http.client
import socket
import subprocess
import sys
from contextlib import ExitStack, closing, suppress

import httpx
import pytest

import loclin
from loclin.server.service import Service
from tests.server.running import ROW, address_of, client_of, new_model, wait_for

HEAD = b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
BODY = HEAD + b"Content-Length: 5000\r\n\r\n{"
UNREAD = b"GET /openapi.json HTTP/1.1\r\nHost: localhost\r\n\r\n" * 3000 + b"GET /"


@pytest.fixture(scope="module")
def address():
    with client_of(Service(new_model().model_), timeout=0.3) as client:
        yield "127.0.0.1", client.base_url.port


@pytest.mark.parametrize("sent", [b"", HEAD, BODY], ids=["nothing", "some headers", "some body"])
def test_a_stalled_connection_is_closed(address, sent):
    with socket.create_connection(address, timeout=60) as connection:
        connection.sendall(sent)
        assert connection.recv(1) == b""


@pytest.mark.parametrize("sent", [BODY, UNREAD], ids=["slow body", "unread replies"])
def test_a_trickle_does_not_keep_a_connection(address, sent):
    def is_closed():
        with suppress(ConnectionError):
            return not connection.send(b" ")
        return True

    with socket.create_connection(address, timeout=60) as connection:
        connection.sendall(sent)
        wait_for(is_closed)


@pytest.mark.skipif(sys.platform == "win32", reason="it has no limit on open files")
def test_more_idle_clients_than_files_stop_neither_learning_nor_saving(tmp_path):
    new_model().save(path := tmp_path / "model")
    line = 'ulimit -n 64; exec "$(dirname "$0")/loclin" serve "$1" --port 0 --save-every 0.1'
    command = ["sh", "-c", f"unset LOCLIN_TOKEN; {line}", sys.executable, path]
    with ExitStack() as stack:
        process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        stack.callback(process.kill)
        url = httpx.URL(address_of(process))
        for _ in range(80):
            stack.enter_context(socket.create_connection((url.host, url.port), timeout=60))
        lesson = {"rows": [ROW], "targets": ["no"]}
        httpx.post(f"{url}/learn", json=lesson, timeout=60, trust_env=False).raise_for_status()
        wait_for(lambda: loclin.load(path).model_.n_rows == 301)
        process.terminate()
        assert process.stderr.read() == ""


def test_a_connection_idles_between_requests_until_its_own_limit():
    with client_of(Service(new_model().model_), timeout=0.1, keep_alive=300) as client:
        address = "127.0.0.1", client.base_url.port
        with closing(http.client.HTTPConnection(*address, timeout=60)) as kept:
            for _ in range(2):
                kept.request("GET", "/health")
                assert kept.getresponse().read()
                with socket.create_connection(address, timeout=60) as stalled:
                    assert stalled.recv(1) == b""  # so the shorter limit has passed
            kept.sock.sendall(HEAD)
            assert kept.sock.recv(1) == b""
    with (
        client_of(Service(new_model().model_), timeout=300, keep_alive=0) as client,
        socket.create_connection(("127.0.0.1", client.base_url.port), timeout=60) as brief,
    ):
        brief.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert brief.makefile("rb").read().startswith(b"HTTP/1.1 200")
