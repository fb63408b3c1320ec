"""Classic data sets from the LIBSVM collection, downloaded once and cached."""

import os
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

from loclin.errors import DataError
from loclin.io.scan import scan
from loclin.io.source import Source
from loclin.io.streams import Input

COLLECTION = "https://www.csie.ntu.edu.tw/~cjlin/libsvmtools/datasets"
_FILES = {
    "pendigits": ("multiclass/pendigits", "multiclass/pendigits.t"),
    "letter": ("multiclass/letter.scale", "multiclass/letter.scale.t"),
    "usps": ("multiclass/usps.bz2", "multiclass/usps.t.bz2"),
    "mnist": ("multiclass/mnist.scale.bz2", "multiclass/mnist.scale.t.bz2"),
    "ijcnn1": ("binary/ijcnn1.bz2", "binary/ijcnn1.t.bz2"),
}


class TrainAndTest(NamedTuple):
    """The two parts of a data set, each a source as from `loclin.scan`.

    Attributes
    ----------
    train : Source
        The published training rows. Its `paths` name the cached file.
    test : Source
        The published test rows.
    """

    train: Source
    test: Source


def fetch(
    name: str, *, folder: str | os.PathLike[str] | None = None, base_url: str = COLLECTION
) -> TrainAndTest:
    """Download a classic data set from the LIBSVM collection, unless it is cached.

    Parameters
    ----------
    name : {"pendigits", "letter", "usps", "mnist", "ijcnn1"}
        Which set.
    folder : str or path, default=None
        Where to keep the files. By default loclin under $XDG_CACHE_HOME or ~/.cache.
    base_url : str, optional
        The address of a mirror, to use in place of the collection's.

    Returns
    -------
    TrainAndTest
        The published training and test rows, as `loclin.scan` gives them.

    Examples
    --------
    The first call needs the internet.

    >>> import loclin
    >>> train, test = loclin.datasets.fetch("pendigits")  # doctest: +SKIP
    >>> print(loclin.LocallyLinearSVC().fit(train).score(test))  # doctest: +SKIP
    """
    if name not in _FILES:
        raise DataError(f"there is no data set {name!r}; choose from {', '.join(_FILES)}")
    if folder is None:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "loclin")
    sources = []
    for file in _FILES[name]:
        path = Path(folder, Path(file).name).expanduser()
        if not path.exists():
            _download(f"{base_url.rstrip('/')}/{file}", path)
        sources.append(scan(path, format="libsvm", index_base=1))
    return TrainAndTest(*sources)


def _download(url: str, path: Path) -> None:
    remote = Input(url, "utf-8", live=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        fresh = Path(scratch, path.name)
        with remote.reporting(), remote.open() as stream, fresh.open("wb") as file:
            shutil.copyfileobj(stream, file)
        # A truncated download, or a proxy's error page, must not stay in the cache.
        try:
            if not sum(map(len, scan(fresh, format="libsvm").blocks())):
                raise DataError("it has no rows")
        except DataError as error:
            raise DataError(f"{remote.name} did not give the data set: {error}") from None
        fresh.replace(path)
