"""Arrow tables of rules or itemsets as pandas frames."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa

from ..errors import UsageError
from ..jit import Array
from ..model import measures
from .listing import AnyListing


def require_pandas() -> None:
    try:
        import pandas  # noqa: F401
    except ImportError:
        raise UsageError("A frame needs pandas: pip install 'rulevault[pandas]'.") from None


def plain_frame(table: Any) -> Any:
    """Lists of items become Python lists, and not the arrays that Arrow would give."""
    lists = [each.name for each in table.schema if pa.types.is_list(each.type)]
    frame = table.drop_columns(lists).to_pandas()
    for name in lists:
        with _collector_paused():
            column = np.concatenate([np.empty(0, object), *map(_lists, table[name].chunks)])
        frame.insert(table.schema.get_field_index(name), name, column)
    return frame


def _lists(chunk: Any) -> Array:
    """Equal items share one string. NumPy makes all the lists of one length at once."""
    coded, starts = chunk.values.dictionary_encode(), chunk.offsets.to_numpy()
    labels, codes = np.array(coded.dictionary.to_pylist(), object), coded.indices.to_numpy()
    lengths, lists = np.diff(starts), np.empty(len(chunk), object)
    for length in np.flatnonzero(np.bincount(lengths)):
        rows = np.flatnonzero(lengths == length)
        items = labels.take(codes.take(starts[rows, None] + np.arange(length)))
        lists[rows] = np.fromiter(items.tolist(), object, len(rows))
    return lists


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Searching millions of new lists for cycles takes several times as long as making them."""
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()


def mlxtend_itemsets(frame: Any) -> Any:
    with _collector_paused():
        return frame[["support"]].assign(itemsets=frame["itemset"].map(frozenset))


def mlxtend_frame(frame: Any, listing: AnyListing) -> Any:
    """The columns of mlxtend's `association_rules` in its order, and then the frame's others."""
    import pandas as pd

    rows, total = listing.stored.rows, listing.stored.rows.total
    item_counts = dict(zip(listing.labels(), rows.item_counts[listing.items], strict=True))
    consequent_counts = frame["consequent"].map(item_counts).to_numpy(np.int64)
    counts = frame["count"].to_numpy(), frame["antecedent_count"].to_numpy(), consequent_counts
    both, left, right = (each / total for each in counts)
    confidence, leverage = frame["confidence"], measures.compute("leverage", *counts, total)

    def ratio(top: Any, bottom: Any) -> Any:
        """mlxtend gives 0 where its denominator is 0."""
        return top / np.where(bottom == 0, np.inf, bottom)

    singles = {item: frozenset([item]) for item in frame["consequent"].unique()}
    with _collector_paused():
        antecedents = frame["antecedent"].map(frozenset)
    theirs = {
        "antecedents": antecedents,
        "consequents": frame["consequent"].astype(object).map(singles),
        "antecedent support": left,
        "consequent support": right,
        "support": both,
        "confidence": confidence,
        "lift": frame["lift"],
        "representativity": 1.0,
        "leverage": leverage,
        "conviction": np.where(
            confidence < 1, measures.compute("conviction", *counts, total), np.inf
        ),
        "zhangs_metric": ratio(leverage, np.maximum(both * (1 - left), left * (right - both))),
        "jaccard": both / (left + right - both),
        "certainty": ratio(confidence - right, 1 - right),
        "kulczynski": (confidence + both / right) / 2,
    }
    others = [name for name in frame.columns[2:] if name not in theirs]
    return pd.concat([pd.DataFrame(theirs), frame[others]], axis=1)
