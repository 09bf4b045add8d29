"""Arrow tables of rules as pandas frames."""

from typing import Any

import numpy as np
import pyarrow as pa

from ...errors import UsageError
from .. import measures
from ..stored import Stored


def plain_frame(table: Any) -> Any:
    """Lists of items become Python lists, and not the arrays that Arrow would give."""
    try:
        import pandas  # noqa: F401
    except ImportError:
        raise UsageError("A frame needs pandas; run `pip install pandas`, or use Arrow.") from None
    frame = table.to_pandas()
    for column in table.schema:
        if pa.types.is_list(column.type):
            frame[column.name] = frame[column.name].map(np.ndarray.tolist)
    return frame


def mlxtend_frame(frame: Any, stored: Stored) -> Any:
    """The columns of mlxtend's `association_rules` in its order, and then the frame's others."""
    import pandas as pd

    total = stored.rows.total
    item_counts = dict(zip(stored.schema.labels, stored.rows.item_counts, strict=True))
    consequent_counts = frame["consequent"].map(item_counts).to_numpy(np.int64)
    counts = frame["count"].to_numpy(), frame["antecedent_count"].to_numpy(), consequent_counts
    both, left, right = (each / total for each in counts)
    confidence, leverage = frame["confidence"], measures.compute("leverage", *counts, total)

    def ratio(top: Any, bottom: Any) -> Any:
        """mlxtend gives 0 where its denominator is 0."""
        return top / np.where(bottom == 0, np.inf, bottom)

    theirs = {
        "antecedents": frame["antecedent"].astype(object).map(frozenset),
        "consequents": frame["consequent"].astype(object).map(lambda item: frozenset([item])),
        "antecedent support": left,
        "consequent support": right,
        "support": both,
        "confidence": confidence,
        "lift": frame["lift"],
        "representativity": 1.0,
        "leverage": leverage,
        "conviction": measures.compute("conviction", *counts, total),
        "zhangs_metric": ratio(leverage, np.maximum(both * (1 - left), left * (right - both))),
        "jaccard": both / (left + right - both),
        "certainty": ratio(confidence - right, 1 - right),
        "kulczynski": (confidence + both / right) / 2,
    }
    others = [name for name in frame.columns[2:] if name not in theirs]
    return pd.concat([pd.DataFrame(theirs), frame[others]], axis=1)
