"""Work on threads, for kernels and Arrow, which release the GIL."""

import itertools
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

S = TypeVar("S")
T = TypeVar("T")


def ordered_map(
    work: Callable[[S], T], items: Iterable[S], threads: int, ahead: int
) -> Generator[T, None, None]:
    """As `map`, with at most `ahead` items begun beyond the result that the caller holds.

    The items are drawn in the caller's thread. The first two are done there as well, so that a
    small job starts no thread.
    """
    items = iter(items)
    yield from map(work, itertools.islice(items, 2 if threads > 1 else None))
    for following in itertools.islice(items, 1):
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(threads) as pool:
            running = deque([pool.submit(work, following)])
            del following
            for item in items:
                running.append(pool.submit(work, item))
                if len(running) > ahead:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()


def read_ahead(items: Iterable[T], on_thread: bool) -> Iterator[T]:
    """The same items. After the first two, each is drawn while the caller has the one before."""
    items = iter(items)
    yield from itertools.islice(items, 2 if on_thread else None)
    for following in itertools.islice(items, 1):
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(1) as pool:
            held = [following]
            del following
            while held:
                drawing = pool.submit(list, itertools.islice(items, 1))
                yield held.pop()
                held = drawing.result()


@contextmanager
def beside(work: Callable[[], object], on_thread: bool) -> Iterator[None]:
    """Do some work during the block, or else after it."""
    if not on_thread:
        yield
        work()
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(work)
        yield
        running.result()
