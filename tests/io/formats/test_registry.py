import io
import zipfile

import pytest

from loclin.errors import DataError


def test_other_formats_are_refused_by_name(read):
    with zipfile.ZipFile(workbook := io.BytesIO(), "w") as archive:
        archive.writestr("xl/workbook.xml", "a,b\n1,2\n")
    arff = "% Flowers\r\n\r\n@RELATION iris\n@attribute x numeric\n@data\n" + "1,2\n" * 99
    page = "<!DOCTYPE html>\n<p>Sign in, please</p>\n"
    for content, name in ((workbook.getvalue(), "workbook"), (arff, "ARFF"), (page, "HTML")):
        with pytest.raises(DataError, match=f"rows.csv is an? {name}"):
            read(content)
    assert read("x\ty\n1\t2\n", "export.xls") == [[1, 2]]
