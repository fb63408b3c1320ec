import base64
import gzip
import http.server
import itertools
import threading
import traceback

import pandas as pd
import pytest

from loclin import LinearRegressor
from loclin.errors import DataError
from loclin.io.locations import file_name, public_name
from loclin.io.scan import scan

ROWS, CSV = [[1, 2], [3, 4]], b"x,y\n1,2\n3,4\n"
QUERY = "?key=a%2Fb%3D%7e%41::c"
HIDDEN = "hun@ter2"


@pytest.fixture
def server():
    """Gives its files only under QUERY, and /link/NAME redirects to a new address each time."""
    serial = itertools.count()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            path, mark, query = self.path.partition("?")
            name, body, headers = path.rpartition("/")[2], b"", {}
            self.server.logins.add(self.headers["Authorization"])
            if path.startswith("/link/"):
                status, headers = 302, {"Location": f"/{next(serial)}/{name}{QUERY}"}
            elif (mark + query).startswith(QUERY) and name in self.server.files:
                status, (body, headers) = 200, self.server.files[name]
            else:
                status = 403
            self.send_response(status)
            for header in (headers | {"Content-Length": len(body)}).items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body * (self.command == "GET"))

        do_HEAD = do_GET

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.logins = {"rows.csv": (CSV, {})}, set()
        server.host = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_signed_urls_are_sent_as_they_are_spelled(server, rows_of):
    server.files["rows.parquet"] = pd.DataFrame(ROWS, columns=["x", "y"]).to_parquet(), {}
    server.files["my%20r%C3%B6ws.csv"] = CSV, {}
    server.files["packed.csv.gz"] = gzip.compress(CSV), {}
    server.files["undone.csv.gz"] = gzip.compress(CSV), {"Content-Encoding": "gzip"}
    for name in ("rows.csv", "rows.parquet", "my röws.csv", "packed.csv.gz", "undone.csv.gz"):
        assert rows_of(scan(f"http://{server.host}/{name}{QUERY}")) == ROWS
        assert rows_of(scan(f"http://{server.host}/link/{name}")) == ROWS


def test_a_fingerprint_follows_the_file_and_not_the_link(server):
    def fingerprint(path):
        return scan(f"http://{server.host}/{path}").fingerprint()

    before = fingerprint("link/rows.csv")
    assert fingerprint("link/rows.csv") == before
    assert fingerprint(f"rows.csv{QUERY}1") != fingerprint(f"rows.csv{QUERY}2")
    server.files["rows.csv"] = CSV, {"ETag": '"new"'}
    assert fingerprint("link/rows.csv") != before
    assert fingerprint(f"rows.csv{QUERY}1") == fingerprint(f"rows.csv{QUERY}2")


def test_a_password_is_sent_but_never_shown(server, rows_of):
    source = scan(f"http://me:{HIDDEN}@{server.host}/rows.csv{QUERY}")
    assert rows_of(source) == ROWS
    assert server.logins == {"Basic " + base64.b64encode(f"me:{HIDDEN}".encode()).decode()}
    assert source.notes[0].startswith("rows.csv: ")
    for scheme, name in (("http", "absent.csv"), ("http", "absent.parquet"), ("memory", "absent")):
        with pytest.raises(DataError, match="absent") as refusal:
            rows_of(scan(f"{scheme}://me:{HIDDEN}@{server.host}/{name}{QUERY}"))
        told = "".join(traceback.format_exception(refusal.value))
        assert refusal.value.__context__ is None
        assert "ter2" not in told
        assert "key=" not in told


@pytest.mark.parametrize("login", ["", "token@", "me:a@b@", "me@work:1@", "me:a/b?c#d@", "me:12@"])
@pytest.mark.parametrize("place", ["host/a.csv", "host:80/a@b.csv", "[::1]:80/a.csv", "host"])
def test_public_names(login, place):
    assert public_name(f"https://{login}{place}?to=a@b") == f"https://{place}"


@pytest.mark.parametrize("name", ["rows.csv", "rows.jsonl", "rows.parquet", "rows.libsvm"])
def test_a_model_file_holds_the_name_of_its_training_file_alone(name, tmp_path):
    (folder := tmp_path / "layoffs").mkdir()
    frame = pd.DataFrame({"x": range(50), "y": range(50)})
    frame.to_csv(folder / "rows.csv", index=False)
    frame.to_json(folder / "rows.jsonl", orient="records", lines=True)
    frame.to_parquet(folder / "rows.parquet")
    (folder / "rows.libsvm").write_text("".join(f"{k} 1:{k}\n" for k in range(50)))
    for method in ("fit", "partial_fit"):
        getattr(LinearRegressor(), method)(scan(folder / name)).save(tmp_path / "model")
        assert name.encode() in (saved := (tmp_path / "model").read_bytes())
        assert b"layoffs" not in saved


@pytest.mark.parametrize(
    "path",
    [
        "https://me:a/b@host/team/a.csv?to=/c",
        "https://[::1]:80/team/a.csv",
        "zip://team/a.csv::s3://bucket/all.zip",
        "C:\\team\\a.csv",
    ],
)
def test_file_names(path):
    assert file_name(path) == "a.csv"
