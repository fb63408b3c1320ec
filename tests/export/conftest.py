import numpy as np
import onnx
import onnxruntime
import pytest


def run(exported, X):
    """The outputs by name, for a matrix or for columns that have the graph's types."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(exported.SerializeToString(), options)
    feed = {}
    for each in session.get_inputs():
        if isinstance(X, np.ndarray):
            feed[each.name] = X.astype(float)
        else:
            dtype = object if each.type == "tensor(string)" else float
            feed[each.name] = np.array(X[each.name], dtype).reshape(-1, each.shape[1])
    names = [each.name for each in session.get_outputs()]
    return dict(zip(names, session.run(None, feed), strict=True))


@pytest.fixture(name="run")
def _run():
    return run


@pytest.fixture
def assert_agrees():
    def check(estimator, X, given=None, share=1.0):
        """`given` is X for the graph. A near-tie between anchors may spoil a share of the rows."""
        exported = estimator.to_onnx()
        onnx.checker.check_model(exported, full_check=True)
        found, expected = run(exported, X if given is None else given), estimator.predict(X)
        assert found["prediction"].shape == expected.shape
        if hasattr(estimator, "classes_"):
            is_close = np.abs(found["probabilities"] - estimator.predict_proba(X)).max(1) < 1e-4
            is_close &= found["prediction"] == expected
        else:
            is_close = np.isclose(found["prediction"], expected, rtol=1e-4, atol=1e-4)
        assert is_close.mean() >= share, np.flatnonzero(~is_close)

    return check
