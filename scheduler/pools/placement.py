"""Where a cluster's buckets are, and how one gets to where it is needed.

Invariant: every bucket that a task may name is in the driver's store, or on a worker, or can be
made again by the call that first wrote it. That call's own buckets meet the same condition.
"""

import random
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from ...errors import RuleVaultError
from ...storage import Bucket
from .actor import Call, PeerFetch, Request
from .base import Outcome, WorkerLost, WorkerRetention
from .connection import Connection, Worker
from .transfer import in_payloads

_FETCH_SECONDS = 10


class Submission(NamedTuple):
    """A call, and the buckets that it names."""

    call: Call
    named: set[Bucket]


class Placement:
    """Several threads use it, but only one at a time runs anything on a given worker."""

    def __init__(
        self,
        connection: Connection,
        workers: Callable[[], list[Worker]],
        keep: WorkerRetention,
        payload_bytes: int,
    ) -> None:
        self.away: set[Bucket] = set()  # those whose pages the driver lacks
        self.lineage: dict[Bucket, Submission] = {}  # what wrote each bucket that was ever away
        self.inputs: set[Bucket] = set()  # all that those calls name
        self._connection, self._workers = connection, workers
        self._keep, self._payload_bytes = keep, payload_bytes
        self._failed_peers: set[str] = set()  # workers that another has failed to fetch from
        self._random = random.Random(0)

    def run(
        self, worker: Worker, submission: Submission, stale: Collection[Bucket] = ()
    ) -> Outcome:
        """Run a new task. What the worker is not to keep is copied to the driver."""
        outcome = self._run(worker, submission, stale)
        written = [*filter(None, outcome.changes.buckets.values())]
        kept = {bucket for bucket in written if self._is_kept(bucket)}
        self._download(worker, set(written) - kept)
        if kept:
            self.inputs.update(submission.named)
            self.lineage.update(dict.fromkeys(kept, submission))
            self.away.update(kept)
        return outcome

    def holders(self, bucket: Bucket) -> list[Worker]:
        return [worker for worker in self._workers() if bucket in worker.holds]

    def bring_home(self, bucket: Bucket) -> bool:
        """Copy it to the driver, unless no worker that answers has it."""
        for holder in self.holders(bucket):
            try:
                self._download(holder, [bucket])
            except WorkerLost:
                holder.holds = set()
            else:
                self.away.discard(bucket)
                return True
        return False

    def remake(self, worker: Worker, bucket: Bucket) -> None:
        outcome = self._run(worker, self.lineage[bucket], ())
        worker.figures["repeated_tasks"] += 1
        if bucket not in outcome.changes.buckets.values():
            raise RuleVaultError("A worker was lost, and the input has changed since it was read.")

    def _is_kept(self, bucket: Bucket) -> bool:
        return self._keep is WorkerRetention.ALL or (
            self._keep is WorkerRetention.SCRATCH and bucket.scratch
        )

    def _run(self, worker: Worker, submission: Submission, stale: Collection[Bucket]) -> Outcome:
        """Supply the call's buckets, from other workers if they can, and else by the driver."""
        request = Request(list(stale), call=submission.call)
        while True:
            asked, unheld = self._sources(submission.named - worker.holds)
            if lost := [bucket for bucket in unheld if bucket in self.away]:
                self._recover(worker, lost, request.drop)
                request = request._replace(drop=())
                continue
            *early, last = in_payloads(unheld, self._payload_bytes) or [[]]
            for extents in early:
                self._connection.exchange(worker, Request(request.drop, extents))
                request = request._replace(drop=())
            fetches = [
                PeerFetch(peer.address, peer.future.key, extents, _FETCH_SECONDS)
                for peer, buckets in asked.items()
                for extents in in_payloads(buckets, self._payload_bytes)
            ]
            request = request._replace(arriving=last, fetches=fetches)
            reply = self._connection.exchange(worker, request)
            if reply.outcome:
                fetched = sum(extent.nbytes for fetch in fetches for extent in fetch.extents)
                worker.figures["bytes_borrowed"] += fetched
                written = filter(None, reply.outcome.changes.buckets.values())
                worker.holds = worker.holds.union(submission.named, written)
                return reply.outcome
            worker.holds, request = worker.holds.union(unheld), request._replace(drop=())
            self._failed_peers.add(str(reply.failed_peer))

    def _sources(self, lacking: set[Bucket]) -> tuple[dict[Worker, list[Bucket]], list[Bucket]]:
        """What to ask of each peer, and the rest. A popular bucket comes from several."""
        peers = [each for each in self._workers() if each.address not in self._failed_peers]
        asked: dict[Worker, list[Bucket]] = {}
        unheld = set(lacking)
        for peer in self._random.sample(peers, len(peers)):
            if found := unheld & peer.holds:
                asked[peer], unheld = list(found), unheld - found
        return asked, list(unheld)

    def _recover(self, worker: Worker, buckets: list[Bucket], stale: Collection[Bucket]) -> None:
        """In an order of its own, so that workers which lack the same buckets share the work."""
        self._connection.exchange(worker, Request(list(stale)))
        for bucket in self._random.sample(buckets, len(buckets)):
            is_at_hand = bucket in worker.holds or not self._sources({bucket})[1]
            if not is_at_hand and bucket in self.away and not self.bring_home(bucket):
                self.remake(worker, bucket)

    def _download(self, worker: Worker, buckets: Iterable[Bucket]) -> None:
        for extents in in_payloads(buckets, self._payload_bytes):
            self._connection.download(worker, extents)
