"""What every column offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa

from loclin.columns.arrow import as_column
from loclin.columns.calendar import Part
from loclin.columns.cells import BadCell, Spelling, quoted

if TYPE_CHECKING:
    from loclin.graph.builder import Graph, Value


class Column(ABC):
    """A column parses each cell into `n_numbers` numbers, and then one text for each of `texts`.

    Each number becomes a scaled feature, and each text that recurs a sparse one. A subclass is a
    frozen dataclass whose fields are saved with the model. Equal columns may be parsed together.
    """

    kind: str  # a literal field, which tags the saved record and appears in `schema.kinds`
    heading: str | None = None  # of the note that lists such columns
    example: Any  # a cell, for the service's page
    n_numbers = 0
    calendar: tuple[Part, ...] = ()  # the numbers after the first, if that is a time
    since: tuple[str, ...] = ()  # the numbers after those: the days since these other columns
    is_plain = False  # a cell that is a float needs no parsing
    is_time = False
    is_vector = False  # its numbers mean something only together
    input_type: type | None = None  # of its ONNX input: np.float64, object, or None if it has none
    input_width = 1

    @property
    def texts(self) -> tuple[Any, ...]:
        """Return the `CategoryColumn` that turns each of a cell's texts into keys."""
        return ()

    @classmethod
    def infer_from_type(cls, cells: pa.Array) -> Self | None:
        """Return the column for cells that are not strings, if they are of this kind."""
        return None

    @classmethod
    def infer_from_strings(cls, distinct: pa.Array, counts: np.ndarray) -> Self | None:
        """Return the column for these strings, with so many rows each, if they are of this kind."""
        return None

    @staticmethod
    def settle(columns: list[pa.Array], spelling: Spelling) -> Spelling:
        """Add to an input's spelling what its columns of this kind prove about it."""
        return spelling

    @staticmethod
    def is_ambiguous(cells: pa.Array, spelling: Spelling) -> bool:
        """Tell whether more rows must be read to settle the spelling."""
        return False

    @abstractmethod
    def parse(self, cells: pa.Array, spelling: Spelling) -> list[Any]:
        """Return float64 arrays, then Arrow strings, with NaN or null for gaps. Raises BadCell."""

    def parse_one(self, value: Any, spelling: Spelling) -> list[Any]:
        """Parse one Python value into Python values. Subclasses add shortcuts past Arrow."""
        if isinstance(value, dict | list | tuple | set | complex | np.ndarray):
            raise BadCell(0, f"expected one value, found {quoted(value)}")
        if isinstance(value, str):
            value = value.encode(errors="replace").decode()
        return [part.tolist()[0] for part in self.parse(as_column([value]), spelling)]

    def number_nodes(self, g: Graph, cells: Value, spelling: Spelling) -> Value:
        """Parse the ONNX inputs of several such columns, side by side, into all their numbers."""
        return cells

    def text_nodes(self, g: Graph, cells: Value, spelling: Spelling) -> Value:
        """Turn the ONNX inputs of several such columns, side by side, into their texts."""
        return cells

    def number_name(self, name: str, number: int) -> str:
        """Name the feature of one of a cell's numbers, given the column's name."""
        return name

    def show(self, number: float, scale: float = 0) -> float | str:
        """Present a parsed number, no more precisely than suits a column of that scale."""
        return number
