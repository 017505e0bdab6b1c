"""A place in a dataset, and the library's iterator that loads from there on."""

import atexit
import os
import threading
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

from stoker import _native
from stoker._callbacks import Callback, explain
from stoker._errors import Error, warn

INLINE = -1  # STK_THREADS_INLINE
ON_HOST = -1


class Options(NamedTuple):
    """Those of stk_iter_opts, in the order in which the extension reads them."""

    seed: int = 0
    threads: int = 0
    device_index: int = ON_HOST
    memory_limit: int = 0
    max_bad_samples: int = 0
    trace_events: int = 0
    bad_samples: list[Error] | None = None
    first_epoch: int = 0
    skip_epochs: int = 0
    # The dataset repeats, and one iterator serves all epochs.
    ends_each_epoch: bool = False
    state: bytes | None = None
    resumes_by_sample: bool = False


class Setup(NamedTuple):
    dataset: "_native.Dataset"
    callbacks: Sequence[Callback]
    options: Options
    # Other ranks wait for this one at each step.
    has_peers: bool = False


class Cursor:
    """It opens its iterator when that is needed, and keeps its place when it is suspended."""

    def __init__(
        self, setup: Setup, epoch: int = 0, batches: int = 0, state: bytes | None = None
    ) -> None:
        self.setup = setup
        self.epoch = epoch
        self.batches = batches  # delivered in this epoch
        self.is_in_pass = False  # a pass has begun in this epoch
        self.is_spent = False  # its iterator can give no further epoch
        self.is_forked = False
        self.warns = True
        self._state = state
        self._iterator: _native.Iterator | None = None
        self._bad_samples: list[Error] = []
        self._obstacle: BaseException | None = None
        # A signal's handler may save the state while its own thread waits for a batch.
        self._lock = threading.RLock()

    @property
    def is_open(self) -> bool:
        return self._iterator is not None

    def check(self) -> None:
        if self._obstacle:
            raise self._obstacle

    def iterator(self) -> "_native.Iterator":
        self.check()
        with self._lock:
            if self._iterator is None:
                dataset, _, options, has_peers = self.setup
                options = options._replace(bad_samples=self._bad_samples, state=self._state)
                if options.ends_each_epoch:
                    options = options._replace(skip_epochs=self.epoch)
                else:
                    options = options._replace(first_epoch=self.epoch)
                self._iterator = _native.open_iterator(dataset, options)
                _open_cursors.add(self)
                unequal_steps, extra_unpacking = _native.broken_promises(self._iterator)
                if has_peers and unequal_steps:
                    warn(f"ranks may not get the same number of batches: {unequal_steps}")
                if extra_unpacking:
                    warn(extra_unpacking)
            return self._iterator

    def take(self, stream: int | None = None) -> dict[str, Any] | None:
        """The next batch's fields, or None once at the end of each epoch."""
        with self._lock:
            fields: Any = False
            while fields is False:
                try:
                    fields = _native.next_batch(self._iterator or self.iterator(), stream)
                except Error as error:
                    failure = self._obstacle or explain(error, self.setup.callbacks)
                    break
            else:
                is_empty = fields is None and self.batches == 0
                self._count(fields is not None)
                failure = None
        while self._bad_samples and self.warns:
            warn(f"a bad sample was skipped or replaced: {self._bad_samples.pop(0)}")
        if failure is not None:
            raise failure
        if is_empty and self.warns:
            warn('an epoch had no batch: no sample was left, or too few for a tail of "drop"')
        return fields  # type: ignore[no-any-return]

    def _count(self, has_batch: bool) -> None:
        if has_batch:
            self.batches += 1
        else:
            self.epoch, self.batches, self.is_in_pass = self.epoch + 1, 0, False
            self.is_spent = not self.setup.options.ends_each_epoch

    def save(self) -> tuple[int, int, bytes]:
        """The arguments with which a new cursor goes on from here."""
        self.check()
        with self._lock:
            kept = self._state if self._iterator is None else None
            return self.epoch, self.batches, kept or _native.save(self.iterator())

    def suspend(self) -> None:
        """Stops the workers. If the place cannot be saved, the rest of the epoch is lost."""
        with self._lock:
            if self._iterator is not None:
                try:
                    self._state = self.save()[2] if self.batches else None
                except Error as error:
                    self._obstacle = error
                self.close()

    def close(self) -> None:
        iterator, self._iterator = self._iterator, None
        if iterator is not None:
            _native.close(iterator)

    def abandon(self, obstacle: BaseException) -> None:
        """For when other threads may hold the lock, and will never give it up."""
        if self._iterator is not None:
            self._obstacle, self._lock = obstacle, threading.RLock()
            self.close()


_open_cursors: "weakref.WeakSet[Cursor]" = weakref.WeakSet()


def _abandon_after_fork() -> None:
    for cursor in list(_open_cursors):
        cursor.is_forked |= cursor.is_open
        cursor.abandon(
            Error(
                "this loader was running when the process forked, and its threads did not come"
                " along; make a new Loader in the child, or close() this one before the fork"
            )
        )


def _close_at_exit() -> None:
    """No worker may run on while Python shuts down. SystemExit ends a daemon thread quietly."""
    for cursor in list(_open_cursors):
        cursor.abandon(SystemExit())


os.register_at_fork(after_in_child=_abandon_after_fork)
atexit.register(_close_at_exit)
