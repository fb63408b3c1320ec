import bz2
import functools
import gzip
import http.server
import lzma
import os
import pickle
import sys
import threading

import pandas as pd
import pyarrow as pa
import pytest

from loclin.errors import DataError, SettingsError
from loclin.io import streams as inputs
from loclin.io.scan import scan

ROWS = [[number, number % 7] for number in range(2000)]
CSV = "x,y\n" + "".join(f"{x},{y}\n" for x, y in ROWS)
LIBSVM = "".join(f"{y} 1:{x}\n" for x, y in ROWS)
COMPRESSORS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": functools.partial(pa.compress, codec="zstd", asbytes=True),
}


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_compressed_whole_or_cut_short(suffix, read):
    packed = COMPRESSORS[suffix](CSV.encode())
    assert read(packed, f"rows.csv.{suffix}") == ROWS
    with pytest.raises(DataError, match=f"cannot read .*{suffix}"):
        read(packed[:-3], f"rows.csv.{suffix}")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_need_the_option(encoding, read):
    content = ("x,y\n1,caf" + ("e" if encoding == "utf-16-le" else "é") + "\n").encode(encoding)
    with pytest.raises(DataError, match="encoding="):
        read(content)
    assert read(content, encoding=encoding) in ([[1, "café"]], [[1, "cafe"]])


def test_many_files_follow_the_first(write, tmp_path, rows_of):
    write("x,z,y\n", "part-0.csv")
    write("x,z,y\n1,2,3\n", "part-1.csv")
    write("Y;Z;X\n6;5;4\n", "part-2.csv")
    write("", "part-3.csv")
    write("7,8,9\n", "part-4.csv")
    for given in (tmp_path / "part-*.csv", tmp_path):
        assert rows_of(scan(given)) == [[1, 2, 3], [4, 5, 6], [7, 8, 9]]
    write("x,z,y\n1,2,word\n", "part-5.csv")
    with pytest.raises(DataError, match=r"part-5\.csv, line 2, column 3"):
        rows_of(scan(tmp_path))


def test_mistakes_in_the_call(write, tmp_path):
    with pytest.raises(DataError, match="no such file"):
        scan(tmp_path / "absent-*.csv")
    for options in ({"delimiter": "::"}, {"encoding": "klingon"}, {"date_order": "ydm"}):
        with pytest.raises(SettingsError):
            scan(write(CSV), **options)


def test_the_line_limit(read, monkeypatch):
    monkeypatch.setattr(inputs, "MAX_LINE_BYTES", 1 << 20)
    with pytest.raises(DataError, match=r"line 2: .* limit of 1 MiB"):
        read("x,y\n" + "1" * (2 << 20))


def test_an_edit_changes_the_fingerprint(write):
    source = scan(write(CSV))
    before = source.fingerprint()
    assert scan(source.paths).fingerprint() == before
    write(CSV + "1,1\n")
    assert source.fingerprint() != before


@pytest.mark.parametrize("text", [CSV, LIBSVM], ids=["csv", "libsvm"])
@pytest.mark.usefixtures("small_chunks")
def test_threads_and_partitions_give_the_same_rows(text, write):
    def targets(source, threads=1):
        return [block.target.tolist() for block in source.blocks(threads)]

    source = scan(write(text))
    assert targets(source, 3) == targets(source)
    assert source.bytes_read == source.size_hint
    parts = pickle.loads(pickle.dumps(source.partitions()))
    assert len(parts) > 3
    assert [y for part in parts for ys in targets(part) for y in ys] == [y for _, y in ROWS]
    with pytest.raises(DataError, match=f"line {len(text.splitlines()) + 1},"):
        targets(scan(write(text + "oops\n")).partitions()[-1])


@pytest.mark.usefixtures("small_chunks")
def test_parquet(tmp_path, rows_of, read):
    frame = pd.DataFrame(ROWS, columns=["x", "y"], index=[x * x for x, _ in ROWS])
    frame.insert(1, "city", pd.Categorical(["Oslo", None] * 1000))
    frame.insert(2, "day", pd.to_datetime(frame["x"], unit="D"))
    frame.to_parquet(tmp_path / "part-00000", row_group_size=300)
    source = scan(tmp_path / "part-00000")
    expected = read(frame.to_csv(index=False))
    assert rows_of(source) == expected
    parts = pickle.loads(pickle.dumps(source.partitions()))
    assert len(parts) > 3
    assert [row for part in parts for row in rows_of(part)] == expected
    with pytest.raises(DataError, match="cannot read"):
        read((tmp_path / "part-00000").read_bytes()[:-9], "cut.parquet")


@pytest.mark.usefixtures("small_chunks")
def test_standard_input_is_read_once(write, monkeypatch, rows_of):
    with write(CSV).open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        source = scan("-")
        assert rows_of(source.conform(source.schema, need_target=True)) == ROWS
        with pytest.raises(DataError, match="only once"):
            rows_of(source)


def test_a_live_pipe_holds_no_row_back(monkeypatch):
    reading, writing = os.pipe()
    with open(reading) as stdin, open(writing, "wb", buffering=0) as sender:
        monkeypatch.setattr(sys, "stdin", stdin)
        watchdog = threading.Timer(60, sender.close)  # so that waiting fails and does not hang
        watchdog.start()
        sender.write(b"x,y\n")
        threading.Timer(0.4, sender.write, [b"1,2\n3,"]).start()
        blocks = scan("-", live=True).blocks(2)
        assert next(blocks).target.tolist() == [2]
        sender.write(b"4\n")
        assert next(blocks).target.tolist() == [4]
        watchdog.cancel()
        sender.close()
        assert not list(blocks)


def test_urls(write, tmp_path, rows_of):
    write(gzip.compress(CSV.encode()), "rows.csv.gz")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        source = scan(f"{address}/rows.csv.gz?key=secret")
        assert rows_of(source) == ROWS
        assert source.fingerprint() == source.fingerprint()
        with pytest.raises(DataError, match=r"absent\.csv: HTTP status 404") as refusal:
            rows_of(scan(f"{address}/absent.csv?key=secret"))
        server.shutdown()
    assert "secret" not in str(refusal.value) + source.notes[0]
