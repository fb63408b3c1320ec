"""The shares of the default model's terms, as the held-out rows favour them."""

from dataclasses import dataclass, field

import numpy as np

from loclin.model_selection.validation import Blend, Calibrated, ValidationSet

LOCAL, TREES, LINEAR = "local", "trees", "linear"
# Interactions come with a linear term of their own, and alone too, to add to what the others find.
INTERACTIONS, INTERACTIONS_ALONE = "interactions", "interactions alone"
_USUAL_SHARES = {
    LOCAL: 0.45,
    TREES: 0.45,
    LINEAR: 0.1,
    INTERACTIONS: 0.45,
    INTERACTIONS_ALONE: 0.01,
}
_LEAST_GAIN = 0.002  # of the held-out error, for which a small share is worth its time
_SMALL_SHARE = 0.15


@dataclass
class Blender:
    """Holds each term's held-out scores so far."""

    validation: ValidationSet
    parts: dict[str, Calibrated] = field(default_factory=dict)

    def add(self, name: str, scores: np.ndarray) -> None:
        self.parts[name] = self.validation.calibrated(scores)

    def put(self, name: str, part: Calibrated | None) -> None:
        self.parts |= {name: part} if part else {}

    @property
    def best_alone(self) -> np.ndarray:
        return min(self.parts.values(), key=lambda part: part.error).scores

    def blend(self, **trials: Calibrated) -> Blend:
        """Find the best blend, with some parts added or replaced."""
        return self.validation.blend(self.parts | trials, _USUAL_SHARES)

    def pruned(self) -> Blend:
        """Find the best blend without the terms that would only cost time."""
        parts, blend = self.parts, self.blend()
        for name in (INTERACTIONS_ALONE, INTERACTIONS, LINEAR, TREES):
            if name in parts and blend.shares[name] < _SMALL_SHARE * parts[name].share:
                others = {other: part for other, part in parts.items() if other != name}
                without = self.validation.blend(others, _USUAL_SHARES)
                if self.validation.gain(without.errors, blend.errors)[0] < _LEAST_GAIN:
                    parts, blend = others, without
        return blend

    def scores(self, blend: Blend) -> np.ndarray:
        """Return the held-out scores under these shares and this offset."""
        parts = ((self.parts[name], share) for name, share in blend.shares.items())
        return blend.offset + sum(share / p.share * (p.scores - p.offset) for p, share in parts)
