"""The public docstrings match the code. Their examples run in test_docs.py."""

import ast
import inspect
import re
import subprocess
import sys

import pytest

import loclin
from loclin.docstrings import _TEXTS
from loclin.explain.explanation import Anchor, Explanation, Reason, RowExplanation
from loclin.model.history import History
from loclin.progressive import ProgressiveScore
from loclin.scoring.choosing import Choice

NAMED = [getattr(loclin, name) for name in loclin.__all__ if name != "TRUSTED_TYPES"]
NAMED += [loclin.datasets.fetch, *(getattr(loclin.plot, name) for name in loclin.plot.__all__)]
NAMED.remove(loclin.LoclinError)
ESTIMATORS = [each for each in NAMED if hasattr(each, "fit")]
# Users are given these, and never call their constructors.
RESULTS = [Anchor, Choice, Explanation, ProgressiveScore, Reason, RowExplanation]
RESULTS += [loclin.datasets.TrainAndTest]
METHODS = {
    method.__qualname__: method
    for owner in (*ESTIMATORS, *RESULTS, History)
    for name, method in inspect.getmembers(owner, inspect.isfunction)
    if name[0] != "_" and method.__module__.startswith("loclin.")
}
CALLED = {each.__qualname__: each for each in NAMED} | METHODS


def entries(target, section):
    """Return the type and the text of each name in a numpydoc section."""
    pattern = rf"^{section}\n-{{{len(section)}}}\n(.*?)(?=\n\n\w[\w ]*\n---|\Z)"
    body = re.search(pattern, inspect.getdoc(target), re.MULTILINE | re.DOTALL)
    found = re.findall(r"^(\S+)(?: : )?(.*)((?:\n    .+)*)", body[1] if body else "", re.MULTILINE)
    assert len(found) == len({name for name, _, _ in found})
    return {name: (kind, text.strip()) for name, kind, text in found}


@pytest.mark.parametrize("name", CALLED)
def test_each_parameter_has_a_text_with_its_default_and_each_text_a_parameter(name):
    parameters = dict(inspect.signature(CALLED[name]).parameters)
    parameters.pop("self", None)
    described = entries(CALLED[name], "Parameters")
    assert described.keys() == parameters.keys()
    for parameter, (kind, text) in described.items():
        assert kind, parameter
        assert text, parameter
        _, has_default, default = kind.partition(", default=")
        stated = ast.literal_eval(default) if has_default else inspect.Parameter.empty
        assert stated == parameters[parameter].default or kind.endswith(", optional"), parameter


@pytest.mark.parametrize("name", [name for name in CALLED if not name.startswith("History.")])
def test_there_is_an_example_and_no_pointer_to_a_page_that_a_wheel_lacks(name):
    text = inspect.getdoc(CALLED[name])
    assert "\nExamples\n--------\n" in text
    assert not re.search(r"\.md\b|^ *\{\w+\}$", text, re.MULTILINE)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_the_fitted_attributes_are_those_described(kind):
    model = kind().fit({"x": [1, 2, 3, 4] * 50}, [0, 0, 1, 1] * 50)
    fitted = {name for name in dir(model) if re.fullmatch(r"[a-z]\w*_", name)}
    assert entries(kind, "Attributes").keys() == fitted - {"model_"}  # which is internal


@pytest.mark.parametrize("kind", RESULTS)
def test_the_attributes_of_a_result_are_those_described(kind):
    own = {name for name, value in vars(kind).items() if name[0] != "_" and not callable(value)}
    assert entries(kind, "Attributes").keys() == own | inspect.get_annotations(kind).keys()


def test_each_shared_text_is_used():
    docstrings = " ".join(" ".join(inspect.getdoc(each).split()) for each in CALLED.values())
    assert [name for name, text in _TEXTS.items() if " ".join(text.split()) not in docstrings] == []


def test_python_may_strip_the_docstrings():
    code = "import loclin.docstrings as d; assert d.documented(d.documented).__doc__ is None"
    subprocess.run([sys.executable, "-OO", "-c", code], check=True)
