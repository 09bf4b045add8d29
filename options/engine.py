"""How the work is done. None of these changes the rules that are found."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any

from ..errors import UsageError
from . import machine
from .base import Options, one_of, option, path, positive, share, size, size_text, switch

ALGORITHMS = ("auto", "confidence", "apriori", "families")
BLOCKINGS = ("auto", "random", "heuristic-1", "heuristic-2")
HASHES = ("balanced", "remainder")
SMALLEST_SHARE = 16 << 10  # of the budget, for one worker
_PROCESS_BYTES = 100 << 20  # what a process may use beyond the budget
_MEMORY_LIMIT = machine.memory_limit()


def _partition(value: Any) -> tuple[tuple[str, int], ...]:
    try:
        if isinstance(value, str):
            value = [part.rsplit("=", 1) for part in value.split(",")]
        pairs = value.items() if isinstance(value, Mapping) else value
        return tuple((str(name).strip(), positive(buckets)) for name, buckets in pairs)
    except (ValueError, TypeError):
        raise ValueError("columns with their numbers of buckets, as in car=10,zipcode=5") from None


def _buffer_share(value: Any) -> Fraction:
    if not Fraction(1, 100) <= share(value) <= Fraction(19, 20):
        raise ValueError("from 1% to 95% of --memory")
    return share(value)


def _page_size(value: Any) -> int:
    if not 256 <= size(value) <= 1 << 20:
        raise ValueError("from 256 bytes to 1MB")
    return size(value)


class Resources(Options):
    """resources"""

    memory: int = option(
        min(512 << 20, _MEMORY_LIMIT // 4),
        size,
        "memory budget over all processes (default 512MB, or less in a small container)",
        metavar="SIZE",
    )
    workers: int | None = option(
        None, positive, "cores to use (default: all, or one for a small job)", metavar="N"
    )
    max_size: int = option(
        10 << 30, size, "refuse a result or an export above this (default 10GB)", metavar="SIZE"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        needed = SMALLEST_SHARE * (self.workers or 1)
        if self.memory < needed:
            raise UsageError(
                f"A budget of {size_text(self.memory)} is too small to work in; "
                f"give --memory {needed >> 10}KB or more."
            )

    @property
    def cores(self) -> int:
        """How many processes or threads a large job may use."""
        spare = _MEMORY_LIMIT - min(self.memory, _MEMORY_LIMIT // 2)
        return self.workers or max(1, min(machine.cores(), spare // _PROCESS_BYTES - 1))


class JobOptions(Resources):
    """engine"""

    store: str | None = option(
        None, path, "keep the result in this folder (default: a temporary one)", metavar="DIR"
    )
    overwrite: bool = switch("replace a store that holds other data")
    cluster: Any = option(
        None, lambda cluster: cluster, "run on this Dask scheduler", metavar="ADDRESS"
    )

    @property
    def resources(self) -> Resources:
        return Resources(memory=self.memory, workers=self.workers, max_size=self.max_size)


class Engine(JobOptions):
    """engine"""

    algorithm: str = option("auto", one_of(*ALGORITHMS), "the miner", metavar="|".join(ALGORITHMS))
    m1: Fraction | None = option(
        None, _buffer_share, "share of the budget for T-blocks (default: planned)", metavar="F"
    )
    partition: tuple[tuple[str, int], ...] | None = option(
        None, _partition, "hash buckets by column (default: planned)", metavar="COLUMN=N,..."
    )
    blocking: str = option(
        "auto", one_of(*BLOCKINGS), "how T-buckets form T-blocks", metavar="|".join(BLOCKINGS)
    )
    blocking_seed: int | None = option(
        None, positive, "another order for --blocking random", metavar="N"
    )
    hash: str = option(
        "balanced", one_of(*HASHES), "how values go to hash buckets", metavar="|".join(HASHES)
    )
    page_size: int | None = option(
        None, _page_size, "size of a page (default: by --memory)", metavar="SIZE"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.blocking_seed and self.blocking != "random":
            raise UsageError("--blocking-seed orders random blocking; add --blocking random.")
        if self.page_size and self.page_size > self.memory // 16:
            raise UsageError(
                f"A budget of {size_text(self.memory)} holds fewer than 16 pages of "
                f"{size_text(self.page_size)}; lower --page-size, or raise --memory."
            )
