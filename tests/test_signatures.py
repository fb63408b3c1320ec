import subprocess
import sys
from collections import Counter

import numba
import pytest

from loclin.cli import main
from loclin.kernels.runtime import signatures
from loclin.kernels.runtime.jit import kernel
from tests.signatures import all_kernels


@pytest.mark.timeout(900)
def test_the_list_has_what_real_jobs_call(request):
    code = "from tests.signatures import listing; print(listing(), end='')"
    run = subprocess.run(
        [sys.executable, "-c", code], cwd=request.config.rootpath, capture_output=True, text=True
    )
    assert not run.returncode, run.stderr
    assert run.stdout == signatures.PATH.read_text(), "Run `python -m tests.signatures`."


def test_the_list_has_every_kernel_with_every_type_of_array():
    versions, found = signatures.listed_versions(), all_kernels()
    counts = Counter(version.name for version in versions)
    inner = {name for each in found.values() for name in each.py_func.__code__.co_names}
    outer = {name for name, each in found.items() if not each.targetoptions.get("forceinline")}
    assert {name.split(":")[1] for name in outer - counts.keys()} <= inner
    assert all([*map(signatures.described, v.signature)] == v.arguments for v in versions)
    # These take users' arrays as they come: of two widths of float, and of index too.
    assert {name.split(":")[1]: count for name, count in counts.items() if count > 1} == {
        "count_outside": 2,
        "add_dense_sums": 2,
        "scale_dense": 2,
        "add_sparse_sums": 4,
        "encode_entries": 4,
        "follow": 2,  # with products of ids, and without
        "prepend_features": 2,  # of trees' leaves, and of crosses' keys
        "add_changes": 2,  # of the anchors, and of the projection
    }


def test_warmup_fails_if_nothing_can_be_kept(tmp_path, monkeypatch, capsys):
    (tmp_path / "file").touch()
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "file"))
    monkeypatch.setattr(signatures, "PATH", tmp_path / "list")
    signatures.PATH.write_text('["loclin:one", false, []]')
    monkeypatch.setattr("loclin.one", kernel(lambda: 1), raising=False)
    with pytest.raises(SystemExit, match="1"):
        main.run(["warmup"])
    said = capsys.readouterr().err
    assert "cannot be kept" in said
    assert "not repeated" not in said
