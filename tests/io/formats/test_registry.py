import io
import zipfile

import pytest

from loclin.errors import DataError
from loclin.io.scan import scan


def test_other_formats_are_refused_by_name(read):
    with zipfile.ZipFile(workbook := io.BytesIO(), "w") as archive:
        archive.writestr("xl/workbook.xml", "a,b\n1,2\n")
    arff = "% Flowers\r\n\r\n@RELATION iris\n@attribute x numeric\n@data\n" + "1,2\n" * 99
    page = "<!DOCTYPE html>\n<p>Sign in, please</p>\n"
    for content, name in ((workbook.getvalue(), "workbook"), (arff, "ARFF"), (page, "HTML")):
        with pytest.raises(DataError, match=f"rows.csv is an? {name}"):
            read(content)
    assert read("x\ty\n1\t2\n", "export.xls") == [[1, 2]]


@pytest.mark.parametrize(
    "content",
    [
        "PAR1,PAR2\n1,2\n3,4\n",
        "% change,@relation\n1,2\n3,4\n",
        "<5 years,y\n1,2\n3,4\n",
        "{a},{b}\n1,2\n3,4\n",
        "[kg],[m]\n1,2\n3,4\n",
        "1,12:30,5\n2,13:45,6\n",
        "day\tat\ty\n1\t12:30\t5\n2\t13:45\t6\n",
        "day,at\n1,12:30\n2,13:45\n",
    ],
)
def test_a_table_that_only_starts_like_another_format_is_read(content, tmp_path):
    (path := tmp_path / "rows.csv").write_text(content)
    assert len(scan(path).schema.header) >= 2
    assert sum(len(y) for _, y in scan(path)) == 2
