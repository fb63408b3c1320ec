"""How a score relates to the value that it predicts."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from loclin.kernels.losses import FARTHEST_LOG


@dataclass(frozen=True)
class Link:
    """The score is the encoded target."""

    name = "identity"

    def inverse(self, scores: Any) -> Any:
        return scores

    def units(self, scale: float, center: float) -> tuple[float, float]:
        """The factor and the offset that give a score for the target as the user has it."""
        return scale, center


@dataclass(frozen=True)
class LogLink(Link):
    """The score is its logarithm, so effects multiply and the target is never centred."""

    name = "log"

    def inverse(self, scores: Any) -> Any:
        return np.exp(np.minimum(np.maximum(scores, -FARTHEST_LOG), FARTHEST_LOG))

    def units(self, scale: float, center: float) -> tuple[float, float]:
        return 1.0, math.log(scale)


IDENTITY, LOG_LINK = Link(), LogLink()
