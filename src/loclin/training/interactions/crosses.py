"""Choosing the crosses whose combinations tell more than their members do, and their keys."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations

import numpy as np

from loclin.columns.keys import table_of
from loclin.kernels.interactions.crosses import fill_keys, key_evidence
from loclin.kernels.records import Rows
from loclin.model.terms.crosses import Crosses
from loclin.preprocessing.factors import Factors
from loclin.rows.encoded import Block

FEWEST_ROWS = 3  # of a key; fewer would give one row's target away
MOST_KEYS, KEY_BYTES = 2**20, 200
_MOST_COUNTED = 2**23
_MOST_ORDER = 4
_MAIN_PRIOR = 50.0  # a precision so high that only common levels' effects are removed
_CLEAR = 3.0  # standard errors
_TESTED_ROWS = 8_000_000  # in all the tests of one order


def choose_crosses(
    fields: Factors, rows: Rows, gradients: np.ndarray, hessians: np.ndarray, most: int
) -> list[tuple[int, ...]]:
    """Test pairs, and then the best crosses with one member more, on a likelihood's derivatives."""
    levels, n_rows = fields.levels(rows), len(rows.dense)
    keys, scratch = np.empty((1, n_rows), np.int64), np.zeros((n_rows, 2), np.float32)
    table = table_of(np.zeros(0, np.int64), n_rows // 2 + 1)

    # What the members would explain alone must not count for their cross.
    for own in levels + 1:
        for gradient, hessian in zip(gradients, hessians, strict=True):
            means = np.bincount(own, gradient) / (np.bincount(own, hessian) + _MAIN_PRIOR)
            gradient -= hessian * means.astype(np.float32)[own]

    def evidence(cross: tuple[int, ...]) -> float:
        term = Crosses.of(fields, [cross], 1)
        fill_keys(levels, rows.dense, term.members, term.multipliers, keys)
        pairs = zip(gradients, hessians, strict=True)
        return max(key_evidence(keys[0], *pair, table, scratch) for pair in pairs)

    most_tested = _TESTED_ROWS // (n_rows * len(gradients)) + 1
    found: dict[tuple[int, ...], float] = {}
    # The largest fields come first.
    candidates: list[tuple[int, ...]] = sorted(combinations(range(fields.count), 2), key=max)
    for _ in range(2, _MOST_ORDER + 1):
        tested = {cross: evidence(cross) for cross in candidates[:most_tested]}
        clear = sorted((c for c in tested if tested[c] > _CLEAR), key=lambda c: -tested[c])
        found |= {cross: tested[cross] for cross in clear}
        larger = ({*cross, f} for cross in clear for f in range(fields.count) if f not in cross)
        candidates = list(dict.fromkeys(tuple(sorted(cross)) for cross in larger))
    return sorted(found, key=lambda cross: -found[cross])[:most]


def with_keys(
    term: Crosses, blocks: Iterable[Block], most: int = MOST_KEYS
) -> tuple[Crosses, np.ndarray]:
    """Give it the commonest keys of the first blocks. Also returns each key's cross."""
    parts, n_counted = [], 0
    for block in blocks:
        parts.append(term.keys_of(block.rows)[:, block.weights > 0])
        if (n_counted := n_counted + parts[-1].size) > _MOST_COUNTED:
            break
    counted = [np.unique(keys, return_counts=True) for keys in np.hstack(parts)]
    keys, counts = map(np.concatenate, zip(*counted, strict=True))
    owners = np.repeat(np.arange(len(counted)), [len(keys) for keys, _ in counted])
    kept = np.flatnonzero(counts >= FEWEST_ROWS)
    kept = kept[np.argsort(-counts[kept], kind="stable")[: min(most, MOST_KEYS)]]
    weights = np.zeros((len(kept), term.n_scores), np.float32)
    return replace(term, keys=keys[kept], weights=weights), owners[kept]
