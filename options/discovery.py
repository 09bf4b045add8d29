"""What `discover` looks for."""

from .base import Options, option, positive, several
from .query import DEFAULT_ALPHA, probability

LONGEST = 8


def _length(value: object) -> int:
    if positive(value) > LONGEST:
        raise ValueError(f"from 1 to {LONGEST}")
    return positive(value)


class Discovery(Options):
    """what to find"""

    consequent: tuple[str, ...] = several(
        str, "only what leads to these classes, products or conditions", "ITEM"
    )
    top: int = option(20, positive, "most findings (default 20)", metavar="N")
    max_length: int = option(4, _length, "most conditions in a finding (default 4)", metavar="K")
    alpha: float = option(
        DEFAULT_ALPHA,
        probability,
        f"highest chance of any finding in pure noise (default {DEFAULT_ALPHA})",
        metavar="P",
    )
