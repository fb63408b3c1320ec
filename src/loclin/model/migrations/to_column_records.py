"""From format 2 to format 3: the columns and the target become records."""

from typing import Any

import numpy as np


def make_column_records(model: dict[str, Any], tensors: dict[str, np.ndarray]) -> None:
    encoder = model["encoder"]
    target = {n: encoder.pop(n) for n in ("task", "classes", "class_weights", "is_never_negative")}
    for name in ("center", "scale"):
        target[name] = encoder.pop(f"target_{name}")
    del encoder["target_limits"], encoder["target_placeholder"]
    encoder["target"] = target
    if placeholders := encoder["placeholders"]:
        placeholders["have_own_flags"] = False
    if later := encoder["later_times"]:
        later["imputed"], later["ends"] = later.pop("stand_ins"), {"tensor": "later_times.ends"}
        tensors["later_times.ends"] = tensors[later["imputed"]["tensor"]].copy()

    # A model that began as format 1 has no calendar parts, and keys that keep their letter case.
    schema = encoder["schema"]
    parts = ["hour", "weekday", "month"] if schema.pop("has_calendar") else []
    exact = schema.pop("exact_keys")
    keys = tensors.pop(exact["tensor"]) if exact else None
    columns = [{"kind": kind} for kind in schema.pop("kinds")]
    schema["header"], schema["columns"] = schema["columns"], columns
    for column in columns:
        if column["kind"] == "date":
            column |= {"parts": parts, "since": [], "zone": "UTC", "format": None}
            column |= {"last_year": 2068, "has_short_years": False}
        elif column["kind"] == "number":
            column["currency"] = None
        elif column["kind"] == "words":
            column["has_pairs"] = False
    for slot, column in enumerate(each for each in columns if each["kind"] in ("text", "words")):
        column |= {"keeps_spelling": False, "folds_case": keys is None, "known_hashes": None}
        if keys is not None:  # a key is 2 bits, its slot in 18 more, and its hash in 44
            tensors[f"known_hashes.{slot}"] = keys[(keys >> 44) % 2**18 == slot] % 2**44
            column["known_hashes"] = {"tensor": f"known_hashes.{slot}"}
