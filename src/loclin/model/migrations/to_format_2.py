"""From format 1 to format 2, which added fields."""

from typing import Any

import numpy as np


def add_fields(model: dict[str, Any], tensors: dict[str, np.ndarray]) -> None:
    model["training_summary"] = model.pop("landscape")
    model["marginals"] = model["noise"] = None
    tensors["reviews"], model["history"]["reviews"] = np.zeros((0, 2)), {"tensor": "reviews"}
    settings = model["settings"]
    settings["early_stopping"] = bool(settings["early_stopping"])
    settings |= {"power": 1.5, "quantile": 0.5, "exposure": None}
    settings |= {"validation": "random", "time_limit": None}
    settings["extrapolate"] = settings["kind"] == "local"
    model["encoder"] |= {"ranges": None, "holds_ranges": False, "is_never_negative": False}
    model["encoder"]["placeholders"] = model["encoder"]["later_times"] = None
    model["encoder"]["target_placeholder"] = None
    keys = tensors[model["encoder"]["keys"]["tensor"]]
    tensors["exact_keys"] = keys[keys < -(2**62)]
    model["encoder"]["schema"] |= {
        "missing": [],
        "target_unit": None,
        "na_is_label": False,
        "has_calendar": False,
        "target_range": None,
        "side": {},
        "exact_keys": {"tensor": "exact_keys"},
    }
    for basis in filter(None, (model["expansion"] or {}).values()):
        basis["tables"] = None
