"""Every example runs: in the manual, in the README, in docstrings and in examples/."""

import doctest
import importlib
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import loclin

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(python|bash)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
WITH_DOCTESTS = [
    ".".join(path.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(ROOT.glob("src/**/*.py"))
    if ">>> " in path.read_text("utf-8")
]
CHECKED = "pricing", "forecasting", "fraud", "shop"  # tests/examples runs these
UNCHECKED_EXAMPLES = [
    path for path in sorted(ROOT.glob("examples/*.py")) if path.stem not in CHECKED
]


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_a_page_runs_from_top_to_bottom(page):
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        language, code = block.groups()
        if language == "python":
            blank_lines = "\n" * text.count("\n", 0, block.start(2))  # so errors give the line
            exec(compile(blank_lines + code, str(page), "exec"), names)
        elif page.name != "README.md":  # whose commands install the project and run these tests
            assert not re.search(r"^\s*(make|pip|python3? -m pip) ", code, re.M), "use ```console"
            run = subprocess.run(
                ["bash", "-ec", code], stdin=subprocess.DEVNULL, capture_output=True, text=True
            )
            assert run.returncode == 0, f"{code}\n{run.stderr}"
    shown = re.findall(rf"\]\(images/{page.stem}/(.+?)\)", text)  # the plots that its code draws
    assert set(shown) <= set(os.listdir())


def test_the_reference_lists_every_public_class_and_function():
    listed = set(re.findall(r"^   ([\w.]+)$", (ROOT / "docs/reference.rst").read_text(), re.M))
    plots = {f"plot.{name}" for name in loclin.plot.__all__}
    assert {*loclin.__all__, *plots} - listed == {"TRUSTED_TYPES"}


def anchors_of(page):
    """As GitHub makes them from headings."""
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.+)$", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    broken = []
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


@pytest.mark.parametrize("name", WITH_DOCTESTS)
def test_docstring_examples(name):
    assert doctest.testmod(importlib.import_module(name)).failed == 0


@pytest.mark.parametrize("script", UNCHECKED_EXAMPLES, ids=lambda path: path.name)
def test_an_example_prints_or_draws(script, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [str(script)])
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out or os.listdir()
