"""loclin warmup"""

from loclin.cli.terminal import working
from loclin.cores import all_cores
from loclin.errors import ResourceError
from loclin.progress import say


def warmup() -> None:
    """Compile everything for this processor now, so that no later command has to.

    Run it once after installing, as when building an image. It takes up to half a minute.
    """
    from loclin.kernels.runtime.cache import Cache, writable_folder
    from loclin.kernels.runtime.signatures import listed_versions
    from loclin.kernels.runtime.workers import code_size, compiling_ahead

    # The workers begin with the largest, and meet this process on its way up.
    versions = sorted(listed_versions(), key=lambda version: code_size(version.kernel))
    n_unsaved = Cache.n_unsaved
    with working() as progress, compiling_ahead(all_cores() - 1, everything=True):
        for done, version in enumerate(versions, 1):
            version.kernel.compile(version.signature)
            if Cache.n_unsaved > n_unsaved:
                raise ResourceError("the compiled code cannot be kept, so there is nothing to gain")
            progress("Compiling", done / len(versions))
    folder = writable_folder()
    say("All is compiled." + (f" New code is kept in {folder}." if folder else ""))
