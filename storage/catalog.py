"""The one record that a commit writes: the directory of buckets, and the caller's own values."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import msgpack
import numpy as np

from ..errors import UsageError
from .bucket import Bucket, add_checksum, hashable, verified
from .environment import Environment, damaged

FORMAT_VERSION = 2
READABLE_VERSIONS = (1, 2)
CATALOG_KEY = b"catalog"


class Commit(NamedTuple):
    page_bytes: int
    version: int  # the highest that any bucket has had
    directory: list[Bucket]
    catalog: dict[str, Any]

    def write(self, environment: Environment) -> None:
        directory = [bucket.to_plain() for bucket in self.directory]
        plain = {"format": FORMAT_VERSION, **self._asdict(), "directory": directory}
        try:
            packed = msgpack.packb(plain, default=_plain_scalar)
        except (TypeError, ValueError, OverflowError) as error:
            raise UsageError(
                f"The catalog cannot be saved ({error}); nothing was committed."
            ) from None
        environment.write([(CATALOG_KEY, add_checksum(CATALOG_KEY, packed))])

    @classmethod
    def read(cls, environment: Environment) -> "Commit":
        with environment.reading() as transaction:
            payload = verified(CATALOG_KEY, transaction.get(CATALOG_KEY))
            if payload is None:
                raise damaged(environment.folder, "its catalog is missing or fails its checksum")
            plain = msgpack.unpackb(payload, strict_map_key=False, object_pairs_hook=_dictionary)
        if plain["format"] not in READABLE_VERSIONS:
            raise UsageError(
                f"The store {environment.folder} has format version {plain['format']}, and this "
                f"RuleVault reads up to version {FORMAT_VERSION}; upgrade RuleVault."
            )
        directory = [*map(Bucket.from_plain, plain["directory"])]
        return cls(plain["page_bytes"], plain["version"], directory, plain["catalog"])


def _plain_scalar(value: Any) -> Any:
    if not isinstance(value, np.generic):
        raise TypeError(f"msgpack cannot hold the {type(value).__name__} {value!r:.40}")
    return value.item()


def _dictionary(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    return {hashable(key): value for key, value in pairs}
