"""Bounding the memory and the time that graft takes."""

import sys
import time
from collections.abc import Callable
from contextvars import ContextVar
from numbers import Real
from typing import Self

from . import _native

# The memory limit, the deadline and `should_stop` of each block that is open, outermost first.
# python/interpreter.cc reads it whenever it releases the GIL.
active: ContextVar[tuple[tuple[object, float | None, Callable[[], object] | None], ...]] = (
    ContextVar("graft.Limits", default=())
)

# A later deadline would overflow the clock.
_LONGEST_SECONDS = 1e9


class Limits:
    """Binds the loading, compiling, running and training inside a `with` block.

    memory: bytes for tensors, arenas, packed weights, plans and nodes. It is a running total over
        all the blocks of this object, in any threads. Passing it raises `OutOfMemoryError`.
    timeout: seconds from the start of each block, after which work raises `DeadlineError`.
    should_stop: asked as work begins and then every 10 ms or so, such as an event's `is_set`. If it
        says so, the work raises `CancelledError`.

    Blocks nest, and all apply. A kernel that has begun is never interrupted.
    """

    def __init__(
        self,
        *,
        memory: int | None = None,
        timeout: float | None = None,
        should_stop: Callable[[], object] | None = None,
    ) -> None:
        for name, amount in (("memory", memory), ("timeout", timeout)):
            if not isinstance(amount, Real | None):
                raise TypeError(f"expected a number for {name}, got {amount!r}")
        if memory is not None and not memory >= 0:
            raise ValueError(f"expected a memory limit of at least 0 bytes, got {memory}")
        if timeout is not None and not timeout >= 0:
            raise ValueError(f"expected a timeout of at least 0 seconds, got {timeout}")
        if should_stop is not None and not callable(should_stop):
            raise TypeError(f"expected a function for should_stop, got {should_stop!r}")
        self._memory = (
            None if memory is None else _native.memory_limit(int(min(memory, sys.maxsize)))
        )
        self._timeout = None if timeout is None else min(timeout, _LONGEST_SECONDS)
        self._should_stop = should_stop

    @property
    def memory_used(self) -> int:
        """The bytes that were allocated under `memory` and have not been freed."""
        return 0 if self._memory is None else _native.memory_used(self._memory)

    def __enter__(self) -> Self:
        deadline = None if self._timeout is None else time.monotonic() + self._timeout
        active.set((*active.get(), (self._memory, deadline, self._should_stop)))
        return self

    def __exit__(self, *exception: object) -> None:
        active.set(active.get()[:-1])
