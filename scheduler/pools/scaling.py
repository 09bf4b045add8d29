"""Plans for a Dask cluster whose size changes, and asks an adaptive one for workers.

Tasks are cut to fit one worker's buffers, so those cannot shrink once a job has begun. The budget
is therefore divided at the start, with shares set aside for the workers that may join.
"""

import math
from typing import Any

import dask.config
from dask.utils import parse_timedelta
from distributed import Client

from ...options.engine import SMALLEST_SHARE

_AMPLE_SHARE = 128 << 20  # shares are not cut below this for workers that may never come
_GROWTH = 4  # how many times its size a cluster is expected to reach


class Scaling:
    """`cluster` is what the user gave: a client, a cluster manager or an address."""

    def __init__(self, cluster: Any, client: Client) -> None:
        self._client = client
        self._manager = getattr(cluster, "cluster", cluster)
        self._placeholders: list[Any] = []

    def plan(self, present: int, most: int | None, memory: int) -> tuple[int, int]:
        """How many workers to cut tasks for at first, and how many shares the budget has."""
        ample, adaptive = memory // _AMPLE_SHARE, self._adaptive()
        if present and not adaptive:
            shares = most or max(present, min(ample, _GROWTH * present))
            return min(present, shares), shares
        maximum = adaptive.maximum if adaptive else math.inf
        if math.isinf(maximum) and not most:
            maximum = _GROWTH * max(present, _GROWTH)
        wanted = most or min(max(ample, _GROWTH, present), memory // SMALLEST_SHARE)
        shares = max(1, int(min(wanted, max(maximum, present))))
        return shares, shares

    def ask_for(self, workers: int) -> None:
        """Have an adaptive cluster start this many workers, and keep them until the client closes.

        It scales to the time that the scheduler's tasks will take, and calls to actors are not
        tasks. So placeholders stand for them, which need a resource that no worker has.
        """
        adaptive = self._adaptive()
        target = adaptive.target_duration if adaptive else _seconds("adaptive.target-duration")
        count = workers * max(1, int(target / _seconds("scheduler.unknown-task-duration")))
        self._placeholders = self._client.map(
            abs, range(count), key="rulevault-wants-workers", pure=False, resources={"rulevault": 1}
        )

    def may_start_workers(self) -> bool:
        """By its address, all that shows is whether a cluster has a manager."""
        if hasattr(self._manager, "plan"):
            return bool(self._adaptive() or self._manager.plan)
        return bool(self._client.get_metadata("cluster-manager-info", None))

    def _adaptive(self) -> Any:
        adaptive = getattr(self._manager, "_adaptive", None)  # `adapt` keeps it nowhere else
        return adaptive if adaptive and adaptive.periodic_callback else None


def _seconds(setting: str) -> float:
    return float(parse_timedelta(dask.config.get(f"distributed.{setting}")))
