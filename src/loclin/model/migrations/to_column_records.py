"""From format 2 to format 3: the columns and the target become records."""

from typing import Any

import numpy as np


def make_column_records(model: dict[str, Any], tensors: dict[str, np.ndarray]) -> None:
    encoder = model["encoder"]
    target = {n: encoder.pop(n) for n in ("task", "classes", "class_weights", "is_never_negative")}
    for name in ("center", "scale", "limits", "placeholder"):
        target[name] = encoder.pop(f"target_{name}")
    encoder["target"] = target
    if later := encoder["later_times"]:
        later["imputed"] = later.pop("stand_ins")
