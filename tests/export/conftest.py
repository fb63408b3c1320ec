import pytest

from tests.export import agreement


@pytest.fixture
def run():
    return agreement.run


@pytest.fixture
def assert_agrees():
    def check(estimator, X, given=None):
        """Compare the graph with the estimator. `given` is X in the graph's types."""
        found = agreement.graph_outputs(estimator, X if given is None else given)
        expected = agreement.outputs_of(estimator, X)
        assert found.keys() == expected.keys()
        agreement.assert_same(found, expected, estimator, X, "ONNX")

    return check
