"""Where a job's input comes from: a generator, by way of a cache, or a folder of public files."""

import argparse
import gzip
import hashlib
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import generate

_QUICK_DIVISOR = 50
_VERSION = hashlib.sha256(Path(generate.__file__).read_bytes()).hexdigest()[:8]


@dataclass(frozen=True)
class Input:
    """A file that is made only if a job asks for its path."""

    name: str
    location: Path | None  # None for a public file that is not at hand
    write: Callable[[Path], object] | None = None

    @property
    def path(self) -> Path:
        assert self.location is not None
        if self.write and not self.location.exists():
            self.location.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.location.parent) as folder:
                partial = Path(folder, self.location.name)
                self.write(partial)
                partial.replace(self.location)
        return self.location

    def converted(self, name: str, ending: str, convert: Callable[[Path, Path], object]) -> "Input":
        assert self.location is not None
        return Input(name, self.location.with_suffix(ending), lambda to: convert(self.path, to))


@dataclass(frozen=True)
class Inputs:
    cache: Path
    data: Path | None = None
    seed: int = 1
    quick: bool = False

    @staticmethod
    def add_arguments(parser: argparse.ArgumentParser) -> None:
        cache = Path(tempfile.gettempdir(), "rulevault-bench")
        add = parser.add_argument
        add("--data", type=Path, metavar="FOLDER", help="look for public data sets under here")
        add("--cache", type=Path, default=cache, metavar="FOLDER", help="for generated files")
        add("--seed", type=int, default=1, help="of every generated file (default 1)")
        add("--quick", action="store_true", help="small inputs, to try the benchmark itself")

    @classmethod
    def of(cls, parser: argparse.ArgumentParser, given: argparse.Namespace) -> "Inputs":
        if given.data and not given.data.is_dir():
            parser.error(f"There is no folder {given.data}.")
        data = given.data and given.data.resolve()
        return cls(given.cache.resolve(), data, given.seed, given.quick)

    def public(self, name: str) -> Input:
        return Input(name, min(self.data.rglob(name), default=None) if self.data else None)

    def unpacked(self, name: str) -> Input:
        """A public file that comes gzipped, which the peers cannot read."""
        packed, stem = self.public(name), name.removesuffix(".gz")
        if packed.location is None:
            return self.public(stem)
        return Input(
            stem,
            self.cache / stem,
            lambda to: to.write_bytes(gzip.decompress(packed.path.read_bytes())),
        )

    def paper(self, rows: int = 100_000, attributes: int = 9) -> Input:
        if self.quick:  # the number of rules follows the attributes far more than the rows
            attributes = max(attributes - 3, 5)
        name = "paper" if attributes == 9 else f"paper, {attributes} attributes"
        return self._generated(name, ".csv", generate.paper, rows, attributes=attributes)

    def paper_100k(self) -> Input:
        """The reference copy of the paper's table, or else a fresh draw of it."""
        public = self.public("paper-100k.csv")
        return public if public.location and not self.quick else self.paper()

    def untuned(self, shape: str, rows: int = 100_000) -> Input:
        return self._generated(shape, ".csv", generate.untuned, rows, shape=shape)

    def quest(self, size: int, pattern: int, rows: int = 100_000) -> Input:
        name = f"Quest T{size}I{pattern}"
        return self._generated(name, ".dat", generate.quest, rows, size=size, pattern=pattern)

    def scaled(self, rows: int) -> int:
        return rows // _QUICK_DIVISOR if self.quick else rows

    def _generated(
        self, name: str, ending: str, generator: Callable[..., None], rows: int, **shape: object
    ) -> Input:
        settings = {**shape, "rows": self.scaled(rows), "seed": self.seed}
        stem = "-".join(map(str, [generator.__name__, *settings.values(), _VERSION]))
        return Input(
            f"{name}, {self.scaled(rows):,} generated rows",
            self.cache / (stem + ending),
            lambda path: generator(path, **settings),
        )
