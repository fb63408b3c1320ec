import functools
import http.server
import threading

import pytest

from loclin.datasets import fetch
from loclin.errors import DataError


@pytest.fixture
def mirror(tmp_path):
    """The folder that a server on loopback shows, and `fetch` aimed at it."""
    folder = tmp_path / "mirror" / "multiclass"
    folder.mkdir(parents=True)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        yield folder, functools.partial(fetch, folder=tmp_path / "cache", base_url=address)
        server.shutdown()


def test_a_set_is_downloaded_once(mirror):
    folder, fetch_mirrored = mirror
    (folder / "pendigits").write_text("8 1:47\n2 2:89\n")
    (folder / "pendigits.t").write_text("9 1:88\n")
    fetch_mirrored("pendigits")
    for file in folder.iterdir():
        file.unlink()
    train, test = fetch_mirrored("pendigits")
    assert [y.tolist() for source in (train, test) for _, y in source] == [[8, 2], [9]]


@pytest.mark.parametrize(
    ("content", "message"), [(None, "404"), ("<html>Sign in</html>", "<html>"), ("", "no rows")]
)
def test_a_failed_download_is_not_kept(content, message, mirror, tmp_path):
    folder, fetch_mirrored = mirror
    if content is not None:
        (folder / "pendigits").write_text(content)
    with pytest.raises(DataError, match=message):
        fetch_mirrored("pendigits")
    assert not list((tmp_path / "cache").iterdir())


def test_an_unknown_name_lists_the_known(mirror):
    with pytest.raises(DataError, match="choose from pendigits"):
        mirror[1]("nothing")
