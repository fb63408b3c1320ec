import importlib
import json
import pkgutil
import subprocess
import sys

import numba
import pytest

from loclin import kernels
from loclin.cli import main
from loclin.kernels.runtime.jit import kernel


def compiled_functions():
    for found in pkgutil.walk_packages(kernels.__path__, "loclin.kernels."):
        for name, value in vars(importlib.import_module(found.name)).items():
            if hasattr(value, "py_func") and value.__module__ == found.name:
                yield name, value


def versions():
    """By kernel, leaving out those that are compiled into the others that call them."""
    inner = {name for _, each in compiled_functions() for name in each.py_func.__code__.co_names}
    return {
        f"{each.__module__}.{name}": [*map(str, each.signatures)]
        for name, each in compiled_functions()
        if name not in inner and not each.targetoptions.get("forceinline")
    }


@pytest.mark.timeout(900)
def test_warmup_reaches_every_kernel_with_every_type_of_array(request):
    code = (
        "import json; from loclin.cli.warmup import warmup; warmup()\n"
        "from tests.test_precompile import versions; print(json.dumps(versions()))"
    )
    run = subprocess.run(
        [sys.executable, "-c", code], cwd=request.config.rootpath, capture_output=True, text=True
    )
    assert "All is compiled" in run.stderr
    counts = {name.split(".", 2)[2]: len(each) for name, each in json.loads(run.stdout).items()}
    assert [name for name, count in counts.items() if not count] == []
    # These take users' arrays as they come: of two widths of float, and of index too.
    assert {name: count for name, count in counts.items() if count > 1} == {
        "encode.bounds.count_outside": 2,
        "encode.features.add_dense_sums": 2,
        "encode.features.scale_dense": 2,
        "encode.features.add_sparse_sums": 4,
        "encode.features.encode_entries": 4,
        "interactions.crosses.prepend_features": 2,  # of trees' leaves, and of crosses' keys
        "local.deltas.add_changes": 2,  # of the anchors, and of the projection
    }


def test_warmup_fails_if_nothing_can_be_kept(tmp_path, monkeypatch, capsys):
    (tmp_path / "file").touch()
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "file"))
    monkeypatch.setattr("loclin.precompile._JOBS", [kernel(lambda: 1)])
    with pytest.raises(SystemExit, match="1"):
        main.run(["warmup"])
    said = capsys.readouterr().err
    assert "cannot be kept" in said
    assert "not repeated" not in said
