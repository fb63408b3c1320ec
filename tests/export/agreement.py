"""Running an exported graph, and judging whether two ways of scoring the same rows agree."""

import numpy as np
import onnx
import onnxruntime

from loclin.estimators.inputs import scoring_source

ROUNDING = 1e-4
_EPSILON = 2.0**-23  # of float32
_MOST_EXCUSED = 0.01  # of the rows; anchors that coincide would make every row a tie


def run(exported, X):
    """Return the outputs by name, for a matrix or for columns that have the graph's types."""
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


def is_tie(points, anchors, k):
    """Say for each point whether its k-th and (k+1)-th nearest anchors are equally far in float32.

    The search gives the lowest bits of a squared distance to the anchor's number. It also expands
    the square into |z|² + |a|² − 2 z·a, whose rounding grows with those norms.
    """
    if len(anchors) == k:
        return np.zeros(len(points), bool)
    points, anchors = points.astype(float), anchors.astype(float)
    squares = np.square(points[:, None] - anchors).sum(axis=2)
    rivals = np.argsort(squares, axis=1)[:, k - 1 : k + 1]
    last, rival = np.take_along_axis(squares, rivals, axis=1).T
    norms = np.square(points).sum(axis=1) + np.square(anchors).sum(axis=1)[rivals].max(axis=1)
    tie_breaking = 2 ** (len(anchors) + 3).bit_length() * rival
    return rival - last <= _EPSILON * (tie_breaking + 4 * norms)


def tied_rows(estimator, X):
    """List the rows whose choice of neighbours is a tie in some set of anchors."""
    model = estimator.model_
    if (local := model.local) is None:
        return np.zeros(0, int)
    blocks = scoring_source(estimator, model, X).blocks(1)
    points = np.hstack([local.points(model.encoder.encode(raw)) for raw in blocks])
    ties = [is_tie(*each, local.n_neighbors) for each in zip(points, local.anchors, strict=True)]
    return np.flatnonzero(np.any(ties, axis=0))


def outputs_of(estimator, X):
    """Return what the block methods give, under the names of the graph's outputs."""
    outputs = {"prediction": estimator.predict(X)}
    if hasattr(estimator, "classes_"):
        outputs["probabilities"] = estimator.predict_proba(X)
    return outputs


def assert_same(found, expected, estimator, X, path):
    """Require each found output to be as expected, to rounding, in every row that is no tie."""
    for name, values in found.items():
        values, wanted = np.asarray(values), expected[name]
        assert values.shape == wanted.shape, f"{path}: {name}"
        if name == "prediction" and hasattr(estimator, "classes_"):
            chances = expected["probabilities"]
            is_best = chances >= chances.max(axis=1, keepdims=True) - ROUNDING
            is_right = (is_best & (values[:, None] == estimator.classes_)).any(axis=1)
        else:
            assert np.isfinite(values).all(), f"{path}: {name}"
            relative = 0 if name == "probabilities" else ROUNDING
            is_close = np.isclose(values, wanted, rtol=relative, atol=ROUNDING)
            is_right = is_close.reshape(len(values), -1).all(axis=1)
        if len(rows := np.flatnonzero(~is_right)):
            assert len(rows) <= np.ceil(_MOST_EXCUSED * len(values)), f"{path}: {name}, {rows}"
            rows = np.setdiff1d(rows, tied_rows(estimator, X))
            assert not len(rows), f"{path}: {name} of {rows} is {values[rows]}, not {wanted[rows]}"


def graph_outputs(estimator, given):
    """Export the estimator, check the graph, and run it."""
    exported = estimator.to_onnx()
    onnx.checker.check_model(exported, full_check=True)
    return run(exported, given)
