"""loclin warmup"""

from loclin.cli.terminal import working
from loclin.errors import ResourceError
from loclin.progress import say


def warmup() -> None:
    """Compile everything for this processor now, so that no later command has to.

    Run it once after installing, as when building an image. It takes about a minute.
    """
    from loclin.kernels.runtime.cache import Cache, writable_folder
    from loclin.precompile import compile_all

    n_unsaved = Cache.n_unsaved
    with working() as draw:

        def progress(stage: str, fraction: float | None) -> None:
            if Cache.n_unsaved > n_unsaved:
                raise ResourceError("the compiled code cannot be kept, so there is nothing to gain")
            draw(stage, fraction)

        compile_all(progress)
        progress("Compiling", 1)
    folder = writable_folder()
    say("All is compiled." + (f" New code is kept in {folder}." if folder else ""))
