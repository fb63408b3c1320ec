"""A connection to a Dask cluster, on which no call waits for ever.

Everything on the workers is the result of a task, never scattered data, so Dask makes it again
when a worker dies.
"""

import concurrent.futures
import contextlib
import logging
import os
import pickle
import tempfile
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from loclin.backends.base import reduce_in_tree
from loclin.backends.dask_task import run, start_stranded
from loclin.errors import ResourceError, SettingsError

try:
    import cloudpickle
    import dask
    from distributed import Client, Future, KilledWorker, LocalCluster
except ImportError:
    raise SettingsError("A cluster needs Dask: install loclin with its dask extra.") from None

CONNECT_SECONDS = 10.0
TIMEOUT_SECONDS = 60.0  # how long to wait while no worker can work
_FAN_IN = 8  # a power of two, so that the levels make up reduce_in_tree's tree
_DEATHS_PER_LANE = 3  # allowed while one result is awaited
_MEMORY_ADVICE = "They are probably short of memory: give them more, or split the largest files."
_INLINE_BYTES = 2**16
# The terminal sends Ctrl-C to the workers too, but the driver needs them for its checkpoint.
_IGNORE_INTERRUPTS = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"
_NO_PROFILING = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
}
_large_graphs = partial(warnings.catch_warnings, action="ignore", category=UserWarning)


class Cluster:
    """Functions are pickled when they are submitted; inputs are futures or numbers."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self._address = client.scheduler.address
        # An adaptive cluster starts a worker only for a task, and keeps one for its result.
        self._demand = client.submit(bytes, 1, pure=False)
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not (workers := self._workers()):
            if time.monotonic() > deadline:
                raise ResourceError(
                    f"The scheduler at {self._address} has no workers. "
                    f"Start some with: dask worker {self._address}"
                )
            time.sleep(0.2)
        # A lane is one thread of a worker. Every worker's first thread comes before any second.
        threads = [(n, name) for name, worker in workers.items() for n in range(worker["nthreads"])]
        self.lanes = [name for _, name in sorted(threads)]
        self._check_versions()

    def submit(self, function: Callable[..., Any], *inputs: Any, lane: int | None = None) -> Future:
        """Run function(*inputs), on that lane's worker for as long as it lives."""
        place = {}
        if lane is not None:
            place = {"workers": self.lanes[lane % len(self.lanes)], "allow_other_workers": True}
        with _large_graphs():
            pickled = cloudpickle.dumps(function)
            return self.client.submit(run, pickled, *inputs, key=_key(function), **place)

    def map(self, function: Callable[..., Any], *inputs: Sequence[Any]) -> list[Future]:
        """Submit a task for each input. A large function is sent once to each worker."""
        shared: Any = cloudpickle.dumps(function)
        if len(shared) > _INLINE_BYTES:
            shared = self.submit(partial(pickle.loads, shared))
        with _large_graphs():
            functions = [shared] * len(inputs[0])
            keys = [_key(function) for _ in functions]
            return self.client.map(run, functions, *inputs, key=keys)

    def share(self, value: Any) -> Future:
        """Return a future of this value, to be the input of many tasks."""
        return self.submit(lambda: value)

    def in_batches(
        self, function: Callable, inputs: Sequence[Future], size: int, lane: int | None = None
    ) -> list[Future]:
        """Submit function(batch) for each `size` consecutive inputs."""
        batches = (inputs[at : at + size] for at in range(0, len(inputs), size))
        return [self.submit(partial(_on_batch, function), *batch, lane=lane) for batch in batches]

    def reduce(self, combine: Callable[[Any, Any], Any], *groups: Sequence[Future]) -> list[Any]:
        """Combine each group as `reduce_in_tree` does: on the workers, and the last few here."""
        tops = []
        for futures in groups:
            while len(futures) > _FAN_IN:
                futures = self.in_batches(partial(reduce_in_tree, combine), futures, _FAN_IN)
            tops.append(futures)
        results = iter(self.gather([future for futures in tops for future in futures]))
        return [reduce_in_tree(combine, (next(results) for _ in futures)) for futures in tops]

    def gather(
        self, futures: Sequence[Future], waiting: Callable[[], None] = lambda: None
    ) -> list[Any]:
        """Return the results or raise the first error, calling `waiting` twice a second."""
        # Client.gather takes no time limit, so it waits on a thread while this one keeps watch.
        outcome: concurrent.futures.Future[list[Any]] = concurrent.futures.Future()

        def fetch() -> None:
            try:
                outcome.set_result([box.value for box in self.client.gather(futures)])
            except BaseException as error:
                outcome.set_exception(error)

        threading.Thread(target=fetch, daemon=True).start()
        self._watch(outcome, futures, waiting)
        try:
            return outcome.result()
        except KilledWorker as error:
            raise ResourceError(
                f"One task has killed several workers, the last at {error.last_worker.address}. "
                + _MEMORY_ADVICE
            ) from None
        except concurrent.futures.CancelledError:
            raise self._lost() from None

    def _watch(self, outcome: Any, futures: Sequence[Future], waiting: Callable[[], None]) -> None:
        """Wait for the outcome, unless the cluster shows that it will never come."""
        last_healthy, n_done = time.monotonic(), 0
        seen: set[str] = set()
        while not concurrent.futures.wait([outcome], 0.5).done:
            waiting()
            workers, before = self._workers(), n_done
            seen |= workers.keys()
            if len(seen - workers.keys()) > _DEATHS_PER_LANE * len(self.lanes):
                raise ResourceError(f"The workers of {self._address} keep dying. {_MEMORY_ADVICE}")
            if not workers.keys() >= set(self.lanes):
                self.client.run_on_scheduler(start_stranded)
            n_done = sum(future.done() for future in futures)
            statuses = {worker["status"] for worker in workers.values()}
            if n_done > before or (statuses and "paused" not in statuses):
                last_healthy = time.monotonic()
            elif time.monotonic() > last_healthy + TIMEOUT_SECONDS:
                cause = f"paused. {_MEMORY_ADVICE}" if workers else "all gone."
                raise ResourceError(f"The workers of {self._address} are {cause}")

    def _workers(self) -> dict[str, Any]:
        if self.client.status != "running":
            raise self._lost()
        try:
            call = self.client.scheduler.identity
            return self.client.sync(call, callback_timeout=TIMEOUT_SECONDS, n_workers=-1)["workers"]
        except (OSError, concurrent.futures.CancelledError):
            raise self._lost() from None

    def _lost(self) -> ResourceError:
        return ResourceError(f"The connection to the scheduler at {self._address} was lost.")

    def _check_versions(self) -> None:
        found: Any = self.client.get_versions(packages=["loclin", "numpy", "pyarrow"])
        ours = _versions(found["client"])
        machines = {f"the worker at {name}": each for name, each in found["workers"].items()}
        for machine, each in (machines | {"the scheduler": found["scheduler"]}).items():
            for package, theirs in _versions(each).items():
                if theirs != ours[package]:
                    has = f"{package} {theirs}" if theirs else f"no {package}"
                    raise ResourceError(
                        f"Versions differ: {machine} has {has}, but this machine has "
                        f"{package} {ours[package]}. Install the same on all."
                    )


@contextlib.contextmanager
def connect(wanted: Any, n_workers: int, temp_dir: str | None = None) -> Iterator[Cluster]:
    """Connect through a client or to an address, or for "local" start a temporary cluster."""
    with contextlib.ExitStack() as stack:
        if isinstance(wanted, Client):
            client = wanted
        elif wanted == "local":
            local = _local_cluster(stack, n_workers, temp_dir)
            client = Client(local, set_as_default=False, direct_to_workers=True)
            stack.enter_context(client)
        else:
            client = stack.enter_context(_join(getattr(wanted, "scheduler_address", wanted)))
        if client.status != "running":
            raise ResourceError("The Dask client is closed.")
        # So that the head of a Dask collection is computed where its data is.
        stack.enter_context(client.as_current())
        yield Cluster(client)


def _join(address: Any) -> Client:
    if not isinstance(address, str) or ":" not in address:
        raise SettingsError(
            f"The cluster must be local or an address such as tcp://HOST:8786, not {address!r}."
        )
    try:
        with warnings.catch_warnings(action="ignore"):  # versions are checked with more care later
            join = partial(Client, address, timeout=CONNECT_SECONDS, set_as_default=False)
            # Dask asserts that its greeting comes alone, but an event may be sent along with it.
            with contextlib.suppress(AssertionError):
                return join()
            return join()
    except (OSError, ValueError) as error:
        raise ResourceError(
            f"Cannot reach a Dask scheduler at {address}: {error.__cause__ or error}"
        ) from None


def _local_cluster(stack: contextlib.ExitStack, n_workers: int, temp_dir: str | None) -> Any:
    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="loclin-", dir=temp_dir))
    stack.callback(_restore_environment, dict(os.environ))
    stack.enter_context(dask.config.set(_NO_PROFILING))
    try:
        cluster = LocalCluster(
            n_workers=n_workers,
            threads_per_worker=1,
            # Each of these would otherwise listen on all interfaces.
            host="127.0.0.1",
            protocol="tcp://",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            local_directory=folder,
            silence_logs=logging.CRITICAL,
            preload=[_IGNORE_INTERRUPTS],
        )
    except RuntimeError as error:
        raise ResourceError(
            f"The local workers did not start ({error}). Each imports the main script, so a "
            'script must call fit under `if __name__ == "__main__":`.'
        ) from None
    return stack.enter_context(cluster)


def _restore_environment(before: dict[str, str]) -> None:
    """Undo the variables that Dask sets in this process for its workers."""
    for name in os.environ.keys() - before.keys():
        del os.environ[name]
    os.environ.update(before)


def _versions(report: dict[str, Any]) -> dict[str, str | None]:
    """Return the leading version numbers that must agree, for pickles and parsing to match."""
    packages = report["packages"]
    parts = {"python": 2, "numpy": 1, "pyarrow": 1, "distributed": 3, "loclin": 9}
    return {
        name: packages.get(name) and ".".join(packages[name].split(".")[:count])
        for name, count in parts.items()
    }


def _on_batch(function: Callable, *items: Any) -> Any:
    return function(items)


def _key(function: Any) -> str:
    """Name a task by its function, since Dask estimates durations by the prefix of a key."""
    while isinstance(function, partial):
        function = function.args[0] if function.func is _on_batch else function.func
    name = getattr(function, "__name__", type(function).__name__)
    return f"{name.strip('_<>')}-{uuid.uuid4().hex}"
