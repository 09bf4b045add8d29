"""A worker goes on while another process writes."""

import fcntl
import os

from rulevault.storage.backlog import Backlog
from rulevault.storage.environment import Environment


def test_writes_wait_in_the_backlog_while_the_lock_is_taken(tmp_path):
    environment = Environment.create(tmp_path / "s")
    environment.write([(b"old", b"1")])
    backlog, other = Backlog(environment, 800), os.open(tmp_path / "s", os.O_RDONLY)
    fcntl.flock(other, fcntl.LOCK_EX)
    backlog.write([(b"a", bytes(300)), (b"b", bytes(10))], drop=[b"old"])
    backlog.write(drop=[b"b"])
    with backlog.reading() as pages:
        assert (pages.get(b"a"), pages.get(b"b"), pages.get(b"old")) == (bytes(300), None, None)
    assert list(environment.scan_keys()) == [b"old"]
    os.close(other)
    backlog.write([(b"c", b"2")])
    assert list(environment.scan_keys()) == [b"a", b"c"]
    environment.close()
