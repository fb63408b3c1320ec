"""The file formats. A reader is imported only when it is needed."""

import re
from typing import NamedTuple

from loclin.errors import DataError


class Format(NamedTuple):
    reader: str  # its module in this package, and its class
    suffixes: tuple[str, ...] = ()
    is_text: bool = True


# An input without a known suffix is of the first format that recognises its head.
FORMATS = {
    "parquet": Format("parquet:ParquetReader", (".parquet", ".pq"), is_text=False),
    "jsonl": Format("json_lines:JsonLinesReader", (".jsonl", ".ndjson", ".json")),
    "libsvm": Format("libsvm:LibsvmReader", (".libsvm", ".svm", ".svmlight")),
    "csv": Format("csv:DelimitedReader"),
}

# How other formats start. A name would mislead: many an .xls export is plain text.
_FOREIGN = {
    "a workbook (.xlsx, .ods) or another zip archive": rb"PK\x03\x04",
    "an Excel workbook (.xls)": rb"\xd0\xcf\x11\xe0",
    "an ARFF file": rb"(?i)(?:\s*+%.*+)*+\s*+@relation\s",
    "an HTML or XML document": rb"(?i)\s*+<(?:\?xml|!doctype|html|table)[\s>]",
    "an Arrow (Feather) file": rb"ARROW1\0",
    "an Avro file": rb"Obj\x01",
    "an SQLite database": rb"SQLite format 3\0",
    "an HDF5 file": rb"\x89HDF",
    "a NumPy file": rb"\x93NUMPY",
    "a PDF document": rb"%PDF-",
    "a loclin model": rb'(?s).{6,8}\{"__metadata__":\{"loclin"',
}


def refuse_foreign(head: bytes, origin: str) -> None:
    for name, start in _FOREIGN.items():
        if re.match(start, head):
            raise DataError(f"{origin} is {name}; give the rows as CSV, Parquet or JSON Lines")
