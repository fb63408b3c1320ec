import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def public_data():
    folder = os.environ.get("LOCLIN_DATA")
    if not folder:
        pytest.skip("LOCLIN_DATA does not name the folder of public data sets")
    return Path(folder)
