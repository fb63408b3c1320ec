"""A table's block as the arrays that iterating over a source gives."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from loclin.columns.arrow import pooled
from loclin.columns.schema import Schema
from loclin.kernels.parse.csv_cells import code_numbers
from loclin.rows.raw import RawBlock

_FEW_CELLS = 20_000  # not worth compiling a kernel for


class Objects(NamedTuple):
    """An object array, in which equal cells share one object: making each anew is slow."""

    numbers: np.ndarray
    texts: list[pa.Array]
    codes: np.ndarray  # for each cell, its place among the numbers and then the texts

    def array(self) -> np.ndarray:
        """Make the array. This step alone holds the GIL."""
        objects = np.empty(len(self.numbers) + sum(map(len, self.texts)), object)
        objects[: len(self.numbers)] = self.numbers
        objects[len(self.numbers) :] = [text for part in self.texts for text in part.to_pylist()]
        return objects.take(self.codes, mode="wrap")


def features_of(block: RawBlock, schema: Schema) -> np.ndarray | Objects:
    """Return a block's numbers and texts in their columns' order, without calendar parts."""
    numbers, parts = block.numbers, schema.date_parts
    if len(parts):
        numbers = np.delete(numbers, parts, axis=1)
    if not block.texts:
        return numbers
    owners = np.append(np.delete(schema.number_columns, parts), schema.text_columns)
    places, text_places = np.split(owners.argsort(kind="stable").argsort(), [numbers.shape[1]])
    codes = pooled(len(block) * len(owners), np.int64).reshape(len(block), -1)
    if numbers.size < _FEW_CELLS:
        listed = numbers.ravel()
        codes[:, places] = np.arange(numbers.size).reshape(numbers.shape)
    else:
        bits = np.require(numbers, np.float64, ["C", "W"]).view(np.uint64)
        listed = pooled(bits.size + 1, np.uint64)
        count = code_numbers(bits, places, np.zeros(2**16, np.uint32), codes, listed)
        listed = listed[:count].view(np.float64)
    texts, first = [], len(listed)
    for position, column in zip(text_places, block.texts, strict=True):
        _, (names,), indices = labels_of(column)
        np.add(indices, first, out=codes[:, position])
        texts.append(names)
        first += len(names)
    return Objects(listed, texts, codes)


def labels_of(texts: pa.Array) -> Objects:
    if not pa.types.is_dictionary(texts.type):
        texts = texts.dictionary_encode("encode")
    return Objects(np.zeros(0), [texts.dictionary], np.from_dlpack(texts.indices))
