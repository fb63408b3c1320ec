"""The target's encoding: class numbers, or values in units of their deviation."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from loclin.columns.keys import positions_in
from loclin.preprocessing import labels
from loclin.preprocessing.feature_map import LARGEST
from loclin.preprocessing.labels import Label, LabelCounts
from loclin.settings import Task


@dataclass(frozen=True, eq=False)
class TargetEncoder:
    """A value is encoded as (value − center) / scale, and a label as its place in `classes`."""

    task: Task
    classes: tuple[Label, ...] = ()
    class_weights: np.ndarray = field(default_factory=lambda: np.ones(0))  # float64 (classes,)
    center: float = 0.0
    scale: float = 1.0
    is_never_negative: bool = False  # no target was negative, so predictions stop at 0

    def __post_init__(self) -> None:
        weights = self.class_weights
        if not (
            (weights.dtype, weights.shape) == (np.float64, (len(self.classes),))
            and np.isfinite([*weights, self.center, self.scale]).all()
            and self.scale > 0
        ):
            raise ValueError("the target's scale or the classes' weights are out of range")

    def class_numbers(self, target: np.ndarray | pa.Array) -> np.ndarray:
        """Return each row's class number: -1 where the label is missing, -2 where it is unknown."""
        keys = labels.label_keys(target)
        return self._class_numbers(keys, labels.count_labels(target, keys, None, len(keys)))

    def encode(
        self, keys: np.ndarray, weights: np.ndarray, seen: LabelCounts | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return float32 targets and weights. `keys` are the values, or the keys of `seen`."""
        if self.task == "regression":
            gaps = np.isnan(keys)
            keys[gaps], weights[gaps] = self.center, 0
            targets = np.clip((keys - self.center) / self.scale, -LARGEST, LARGEST)
        else:
            targets = self._class_numbers(keys, seen)
            weights *= self.class_weights.take(targets.astype(np.int64, copy=False))
        return targets.astype(np.float32), weights.astype(np.float32)

    def _class_numbers(self, keys: np.ndarray, seen: LabelCounts | None) -> np.ndarray:
        assert seen is not None
        numbers = np.append(labels.match_labels(seen.labels, self.classes), labels.MISSING)
        return numbers.take(positions_in(seen.keys, keys))
