"""The hypergraph H of the paper's section 3: which C-buckets match which T-buckets."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..jit import Array
from ..storage import Extent
from .partition import Partition


class Vertex(NamedTuple):
    """A T-bucket, or as many of its pages as M1 holds."""

    cell: int
    extent: Extent


@dataclass(frozen=True, eq=False)
class Hypergraph:
    """The C-buckets of one cell match the same T-buckets, so they share one weighted hyperedge."""

    partition: Partition
    vertices: Sequence[Vertex]
    weights: Mapping[int, int]  # by cell: the bytes of its C-buckets

    @functools.cached_property
    def digits(self) -> Array:
        return self.partition.digits(np.array([vertex.cell for vertex in self.vertices], np.int64))

    @functools.cached_property
    def edges(self) -> dict[int, Array]:
        """By cell: the rising indices of the vertices that it matches."""
        cells = self.partition.digits(np.array(list(self.weights), np.int64))
        return {
            cell: np.flatnonzero((self.digits[:, wanted > 0] == wanted[wanted > 0]).all(axis=1))
            for cell, wanted in zip(self.weights, cells, strict=True)
        }

    @functools.cached_property
    def incident(self) -> list[list[int]]:
        """By vertex: the cells that match it."""
        cells: list[list[int]] = [[] for _ in self.vertices]
        for cell, members in self.edges.items():
            for vertex in members.tolist():
                cells[vertex].append(cell)
        return cells

    @functools.cached_property
    def sizes(self) -> Array:
        return np.array([vertex.extent.nbytes for vertex in self.vertices], np.int64)
