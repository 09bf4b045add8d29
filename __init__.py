"""RuleVault finds every confident rule, however rare, inside a memory budget.

The public names load on first use, so that `import rulevault` and `--help` stay quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import BudgetError, DamagedStoreError, RuleVaultError, TooLargeError, UsageError

if TYPE_CHECKING:
    from .api import discover, itemsets, mine, open
    from .classifier.estimator import RuleClassifier as RuleClassifier
    from .result import Rules
    from .sets import Itemsets

__version__ = "0.2.0"
__all__ = [
    "BudgetError",
    "DamagedStoreError",
    "Itemsets",
    "RuleVaultError",
    "Rules",
    "TooLargeError",
    "UsageError",
    "discover",
    "itemsets",
    "mine",
    "open",
]

_HOMES = {
    "discover": ".api",
    "itemsets": ".api",
    "Itemsets": ".sets",
    "mine": ".api",
    "open": ".api",
    "Rules": ".result",
    "RuleClassifier": ".classifier.estimator",  # not in __all__: it needs scikit-learn
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
