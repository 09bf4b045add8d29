"""How a classifier is built."""

from dataclasses import dataclass

from .base import Options, one_of, option, positive

STRATEGIES = ("vote", "list", "cba")


@dataclass(frozen=True, kw_only=True)
class Training(Options):
    """classifier"""

    strategy: str = option(
        "vote",
        one_of(*STRATEGIES),
        "a weighted vote (default: the most accurate), a short decision list, or CBA's list",
        metavar="|".join(STRATEGIES),
    )
    max_rules: int | None = option(None, positive, "most rules in the model", metavar="N")
    max_length: int | None = option(None, positive, "most conditions in a rule", metavar="K")
