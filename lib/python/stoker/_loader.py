"""The Loader: epochs, ranks, saved state and measurements."""

import json
import operator
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from stoker import _native
from stoker._callbacks import explain
from stoker._cursor import INLINE, Cursor, Options, Setup
from stoker._dataset import Dataset
from stoker._errors import Error
from stoker._tensors import Delivery

STATE_VERSION = 1
TRACE_EVENTS = 4_000_000
SEEDS = 2**64


class Loader:
    """Delivers the batches of a dataset. Each pass over it is the next epoch.

    Args:
        dataset: A dataset that is batched.
        seed: Decides the order and every random draw. All ranks must use the same one.
        device: "cpu", "cuda", "cuda:N" or a torch.device.
        threads: The workers. With 0 the calling thread loads; by default a tuner chooses.
        framework: "torch", "numpy", or "dlpack" for any other. By default PyTorch, if it has been
            imported by the time of the first batch.
        fields: Delivers tuples of these fields, in place of dicts of all.
        rank: This process's number among `world_size`. By default both come from
            torch.distributed, unless the dataset has a shard() of its own.
        world_size: The processes that share each epoch. With 1, this one gets all of it.
        memory_limit: A ceiling in bytes for batches, samples in progress and caches.
        max_bad_samples: Fails once more than this many were skipped or replaced.
        trace: Records a timeline, for report() and save_trace().
        resume_by_sample: Lets load_state_dict() take the state of a run with another global batch.
    """

    def __init__(
        self,
        dataset: Dataset,
        *,
        seed: int = 0,
        device: object = "cpu",
        threads: int | None = None,
        framework: str | None = None,
        fields: Sequence[str] | None = None,
        rank: int | None = None,
        world_size: int | None = None,
        memory_limit: int | None = None,
        max_bad_samples: int | None = None,
        trace: bool = False,
        resume_by_sample: bool = False,
    ) -> None:
        if not isinstance(dataset, Dataset):
            raise TypeError(
                f"a Loader needs a stoker.Dataset; stoker.from_sequence() makes one of a"
                f" {type(dataset).__name__} that has len() and []"
            )
        if not dataset._facts["batch_size"]:
            raise Error("a Loader needs a dataset that is batched; add .batch(size)")
        if (rank is None) != (world_size is None) and world_size != 1:
            raise ValueError("rank and world_size go together")
        self._batches = dataset
        self._world = None if world_size is None else (rank or 0, world_size)
        self._output = (framework, str(device), [fields] if isinstance(fields, str) else fields)
        self._options = Options(
            seed=_whole("seed", seed, 0, SEEDS),
            threads=0 if threads is None else _whole("threads", threads, 0) or INLINE,
            memory_limit=0 if memory_limit is None else _whole("memory_limit", memory_limit, 1),
            max_bad_samples=_whole("max_bad_samples", max_bad_samples, 1)
            if max_bad_samples is not None
            else 0,
            trace_events=TRACE_EVENTS if trace else 0,
            resumes_by_sample=resume_by_sample,
        )
        self._cursor: Cursor | None = None
        self._chosen_epoch: int | None = None
        self._share: tuple[tuple[int, int], Dataset] | None = None
        self._setup: Setup | None = None
        # Wrong arguments should fail here, and not in the first pass.
        Delivery(*self._output)
        self._own_batches()

    # ---- What it holds ----

    @property
    def dataset(self) -> Dataset:
        """The samples of all ranks, before they are batched."""
        return Dataset(_native.samples(self._batches._handle), [self._batches])

    @property
    def batch_size(self) -> int:
        return self._batches._facts["batch_size"]

    @property
    def sampler(self) -> "Sampler":
        """For frameworks that call `loader.sampler.set_epoch()`."""
        return Sampler(self)

    @property
    def batch_sampler(self) -> None:
        return None

    @property
    def epoch(self) -> int:
        """The epoch of the next pass."""
        if self._chosen_epoch is not None:
            return self._chosen_epoch
        return self._cursor.epoch + self._cursor.is_in_pass if self._cursor else 0

    def __len__(self) -> int:
        """This rank's batches in an epoch. A TypeError if that is not known."""
        return len(self._own_batches())

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        rank, ranks = self._current_world()
        return (
            f"<stoker.Loader: {self._own_batches()._summary()}; seed {self._options.seed},"
            f" next epoch {self.epoch}, rank {rank} of {ranks}, on {self._output[1]}>"
        )

    def _current_world(self) -> tuple[int, int]:
        """Frameworks often start torch.distributed after the loader was made."""
        if self._world or self._batches._facts["is_sharded"]:
            return self._world or (0, 1)
        distributed = sys.modules.get("torch.distributed")
        if distributed and distributed.is_available() and distributed.is_initialized():
            return distributed.get_rank(), distributed.get_world_size()
        return 0, 1

    def _own_batches(self) -> Dataset:
        world = self._current_world()
        if not self._share or self._share[0] != world:
            batches = self._batches
            if world != (0, 1):
                batches = Dataset(_native.for_rank(batches._handle, *world), [batches])
            self._share, self._setup = (world, batches), None
        return self._share[1]

    def _current_setup(self) -> Setup:
        batches, device_index = self._own_batches(), Delivery(*self._output).device_index
        if not self._setup or self._setup.options.device_index != device_index:
            options = self._options._replace(device_index=device_index)
            try:
                batches, options = batches.repeat(), options._replace(ends_each_epoch=True)
            except Error as error:
                # With a repeat of its own it takes no other, and each pass opens it anew.
                if error.status != "STK_E_UNSUPPORTED":
                    raise
            has_peers = self._current_world()[1] > 1
            self._setup = Setup(batches._handle, batches._callbacks, options, has_peers)
        return self._setup

    # ---- Epochs ----

    def __iter__(self) -> Iterator[Any]:
        return Pass(self)

    def set_epoch(self, epoch: int) -> None:
        """Chooses the epoch of the next pass. A state that was loaded for it still holds."""
        self._chosen_epoch = _whole("epoch", epoch, 0)

    def _cursor_for_next_pass(self) -> Cursor:
        epoch, setup, cursor = self.epoch, self._current_setup(), self._cursor
        if cursor and cursor.is_forked:
            cursor.check()
        # A loop that counts its batches never asks for the end, and keeps its prefetch too.
        last = (epoch - 1, self._own_batches()._facts["length"])
        if cursor and cursor.is_open and (cursor.epoch, cursor.batches) == last:
            cursor.take()
        if not cursor or cursor.is_in_pass or cursor.is_spent or cursor.epoch != epoch:
            cursor = Cursor(setup, epoch)
        elif cursor.setup is not setup:
            cursor.suspend()
            cursor.setup = setup
        self._cursor = cursor
        return cursor

    def close(self) -> None:
        """Stops the workers and frees their memory. The loader can go on afterwards."""
        if self._cursor:
            self._cursor.suspend()

    def __enter__(self) -> "Loader":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    # ---- Saved state ----

    def state_dict(self) -> dict[str, Any]:
        """The place after the last batch that was delivered, as numbers and text."""
        cursor = self._cursor
        if not (cursor and cursor.is_in_pass and self._chosen_epoch in (None, cursor.epoch)):
            cursor = self._cursor_for_next_pass()
        epoch, batches, state = cursor.save()
        return {"version": STATE_VERSION, "epoch": epoch, "batches": batches, "state": state.hex()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next pass deliver the rest of the epoch in which `state` was saved."""
        if not state.keys() >= {"version", "epoch", "batches", "state"}:
            raise Error("this is not the state_dict() of a stoker.Loader")
        if state["version"] != STATE_VERSION:
            raise Error(f"the state is from a later Stoker than {_native.version}")
        place = state["epoch"], state["batches"], bytes.fromhex(state["state"])
        cursor = Cursor(self._current_setup(), *place)
        cursor.iterator()
        self._cursor, self._chosen_epoch = cursor, None

    def __getstate__(self) -> dict[str, Any]:
        """A copy, as for a process that is spawned, starts where the next pass would."""
        cursor, epoch = self._cursor, self.epoch
        is_resuming = cursor and cursor.batches and not cursor.is_in_pass and cursor.epoch == epoch
        unopened = {"_cursor": None, "_share": None, "_setup": None, "_chosen_epoch": epoch}
        return self.__dict__ | unopened | {"saved": self.state_dict() if is_resuming else None}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        saved = attributes.pop("saved")
        self.__dict__.update(attributes)
        if saved:
            self.load_state_dict(saved)

    # ---- Measuring ----

    def _running(self) -> "_native.Iterator":
        if self._cursor:
            self._cursor.check()
        if not self._cursor or not self._cursor.is_open:
            raise Error("the loader is not running; take some batches first")
        return self._cursor.iterator()

    def stats(self, *, reset: bool = False) -> dict[str, Any]:
        """Where the time went, with the keys of `pipebench run --json`, such as "verdict".

        The figures run from when the workers started, or from the last call with `reset`.
        """
        return dict(json.loads(_native.stats(self._running(), reset)))

    def report(self, path: str | os.PathLike[str], *, title: str = "Stoker") -> None:
        """Writes those figures as one HTML page, which with `trace` has timelines."""
        _native.write_file(self._running(), os.fsencode(path), title)

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """Writes the timeline of a loader with `trace`, in the format that Perfetto opens."""
        _native.write_file(self._running(), os.fsencode(path), None)

    def tune(
        self,
        step: Callable[[Any], object] | None = None,
        *,
        seconds: float = 0,
        batches: int = 0,
        report: str | os.PathLike[str] | None = None,
    ) -> dict[str, Any]:
        """Finds the fewest threads and least prefetch that feed `step`, and uses them from now on.

        It gives the keys of `pipebench tune --json`, and leaves the place in the data alone.

        Args:
            step: The body of your loop, which gets many batches. With none, the best rate counts.
            seconds: The length of each trial. By default, both a second and 12 batches.
            batches: The same in batches.
            report: Where to write the result as an HTML page.
        """
        self.close()
        delivery, own = Delivery(*self._output), self._own_batches()
        options = self._options._replace(
            threads=0,
            device_index=delivery.device_index,
            bad_samples=[],
            trace_events=TRACE_EVENTS if report else 0,
        )
        run = (lambda fields: step(delivery.deliver(fields))) if step else None
        stream, path = delivery.stream() or 0, os.fsencode(report or "")
        try:
            text = _native.tune(own._handle, options, run, stream, batches, seconds, path)
        except Error as error:
            failure = explain(error, own._callbacks)
        else:
            found = dict(json.loads(text))
            self._options = self._options._replace(threads=int(found["threads"]))
            self._batches, self._share = self._batches.prefetch(int(found["prefetch"])), None
            return found
        raise failure


class Pass:
    """One epoch. It begins at its first batch, because frameworks call iter() and then drop it."""

    def __init__(self, loader: Loader) -> None:
        self._loader = loader
        self._cursor: Cursor | None = None

    def __iter__(self) -> "Pass":
        return self

    def _begin(self) -> Cursor:
        self._delivery = Delivery(*self._loader._output)
        self._cursor = cursor = self._loader._cursor_for_next_pass()
        self._epoch = cursor.epoch
        cursor.is_in_pass, self._loader._chosen_epoch = True, None
        return cursor

    def __next__(self) -> Any:
        cursor = self._cursor or self._begin()
        if cursor.epoch == self._epoch:
            # Of several passes at once, the loader follows the one that moved last.
            self._loader._cursor = cursor
            fields = cursor.take(self._delivery.stream())
            if fields is not None:
                return self._delivery.deliver(fields)
        raise StopIteration


class Sampler:
    """Stands where a DataLoader has its DistributedSampler."""

    def __init__(self, loader: Loader) -> None:
        self.set_epoch = loader.set_epoch
        self._loader = loader

    def __len__(self) -> int:
        """This rank's samples in an epoch, padding included."""
        batches = self._loader._own_batches()
        return len(Dataset(_native.samples(batches._handle), [batches]))


def _whole(name: str, value: int, least: int, limit: int = 2**63) -> int:
    if not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an int, and is {value!r}")
    if not least <= operator.index(value) < limit:
        raise ValueError(f"{name} must be from {least} to {limit - 1}, and is {value}")
    return operator.index(value)
