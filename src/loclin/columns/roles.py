"""Side columns: those that say something about a row, and are neither features nor the target."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa

from loclin.columns.base import Column
from loclin.columns.category import CategoryColumn
from loclin.columns.cells import BadCell, Spelling
from loclin.columns.keys import hash_text
from loclin.columns.number import NUMBER

RoleName = Literal["weight", "exposure", "group"]

LIMIT = 1e30  # sums of larger ones would overflow in float32


@dataclass(frozen=True)
class Role:
    """What a side column is for. Sources find it, parse it, and put it in their blocks."""

    name: RoleName  # also the name of its keyword argument and of its flag
    field: str  # the field of RawBlock that holds it
    column: Column = NUMBER
    is_input: bool = False  # predictions need it, and not only learning
    allows_zero: bool = True

    def parse(self, cells: pa.Array, spelling: Spelling, idle: np.ndarray) -> np.ndarray:
        """Return each row's value, or raise BadCell. Unused (idle) rows may hold anything."""
        return self.checked(np.where(idle, 1.0, self.column.parse(cells, spelling)[0]))

    def checked(self, values: np.ndarray) -> np.ndarray:
        is_valid = ((values > 0) | ((values == 0) & self.allows_zero)) & (values < LIMIT)
        if is_valid.all():
            return values
        value = values[row := int(is_valid.argmin())]
        if np.isnan(value):
            raise BadCell(row, f"the {self.name} is missing")
        least = "0 or more" if self.allows_zero else "above 0"
        wanted = least if value <= 0 else f"below {LIMIT:g}"
        raise BadCell(row, f"the {self.name} is {value:g}, but must be {wanted}")


class _KeyedRole(Role):
    """A role whose cells are names, which are equal or not, as categories are."""

    def parse(
        self, cells: pa.Array, spelling: Spelling, idle: np.ndarray | None = None
    ) -> np.ndarray:
        """Return each row's key, which is 0 where the cell is blank."""
        return hash_text(self.column.parse(cells, spelling)[0], 63, lowered=True)


GROUP = _KeyedRole("group", "groups", CategoryColumn(keeps_spelling=False))
WEIGHT = Role("weight", "weights")
EXPOSURE = Role("exposure", "exposure", is_input=True, allows_zero=False)
ROLES: dict[str, Role] = {role.name: role for role in (WEIGHT, EXPOSURE, GROUP)}
