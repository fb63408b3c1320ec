"""What only a real process shows: start-up, pipes, terminals and signals."""

import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import numba
import pytest

from loclin.cli.terminal import working

PROGRAM = Path(sys.executable).with_name("loclin")


def imported_by(*arguments, **options):
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    run = subprocess.run([PROGRAM, *arguments], env=environment, capture_output=True, **options)
    assert run.returncode == 0, run.stderr
    return run, {line.split("|")[-1].strip() for line in run.stderr.decode().splitlines()}


def test_help_loads_nothing_heavy():
    run, modules = imported_by("--help")
    assert b"predict" in run.stdout
    assert "typer" in modules
    assert not modules & {"numpy", "numba", "pyarrow", "rich"}


def test_help_names_arguments_without_their_python_types(loclin):
    arguments = loclin("predict --help").out.split("Arguments:\n")[1].split("\n\n")[0]
    assert arguments.split()[:2] == ["MODEL", "A"]
    assert "DATA   CSV" in arguments


def test_a_warm_predict_from_a_pipe_neither_compiles_nor_loads_what_it_does_not_need(loclin, shop):
    loclin("train shop.csv -o model --effort fast")
    expected = loclin("predict model shop.csv --proba").out
    run, modules = imported_by("predict", "model", "-", "--proba", input="\n".join(shop).encode())
    assert run.stdout.decode() == expected
    assert b"Compiling" not in run.stderr
    assert not modules & {"sklearn", "pandas", "dask", "matplotlib", "scipy.sparse"}


def test_compilation_is_announced_once(capsys):
    double = numba.njit(lambda x: 2 * x)
    for _ in range(2):
        with working():
            assert double(1) == double(1.0) == 2
    assert capsys.readouterr().err.count("Compiling") == 1


def test_a_closed_pipe_ends_quietly(trained):
    Path("many.csv").write_text("\n".join(trained + trained[1:] * 200))
    line = f"'{PROGRAM}' predict shop.loclin many.csv --proba | head -n 1"
    subprocess.run(line, shell=True, capture_output=True)  # a first run may say that it compiles
    run = subprocess.run(line, shell=True, capture_output=True, text=True)
    assert (run.stdout, run.stderr) == ("prediction,proba_no,proba_yes\n", "")


def test_a_terminal_gets_a_bar_and_ctrl_c_leaves_a_checkpoint(loclin, shop):
    line = "train shop.csv -o model --model linear --solver sgd --passes 1000000000 --tol none"
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    process = subprocess.Popen([PROGRAM, *line.split()], stderr=theirs, env=environment)
    os.close(theirs)
    shown = b""
    try:
        while b"%" not in shown.partition(b"Training")[2]:
            shown += os.read(ours, 4096)
        process.send_signal(signal.SIGINT)
        while b"--resume" not in shown:
            shown += os.read(ours, 4096)
        assert process.wait(60) == 130
    finally:
        process.kill()
        os.close(ours)
    assert b"Traceback" not in shown
    assert sorted(os.listdir()) == ["model.checkpoint", "shop.csv"]
    assert "seed was 0" in loclin(f"{line} --resume --seed 1", status=1).err
    Path("shop.csv").write_text("\n".join(shop[:-1]))
    assert "other data" in loclin(f"{line} --resume", status=1).err


def test_standard_input_cannot_be_resumed(loclin):
    assert "standard input" in loclin("train - -o model --resume", status=1).err


@pytest.mark.parametrize("line", ["train", "train a.csv -o m --model tree", "fit"])
def test_a_usage_error_points_to_the_help(loclin, line):
    assert "--help" in loclin(line, status=2).err


@pytest.mark.parametrize(
    "line",
    [
        *(
            f"predict shop.loclin shop.csv --proba -o out.{end}"
            for end in ("csv", "csv.gz", "parquet")
        ),
        "export shop.loclin -o out.onnx",
        "evaluate shop.loclin shop.csv --report out.html",
    ],
)
def test_an_output_that_finds_no_room_is_named(loclin, trained, line):
    resource, name = pytest.importorskip("resource"), line.split()[-1]
    loclin(line)  # so that nothing else, such as a cache, is left to write
    earlier, limits = Path(name).read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(earlier) // 2, limits[1]))
    try:
        told = loclin(line, status=1).err
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert f"cannot write {name}: " in told
    assert Path(name).read_bytes() == earlier
