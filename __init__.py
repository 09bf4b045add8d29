"""RuleVault finds every confident rule, however rare, inside a memory budget.

The public names load on first use, so that `import rulevault` and `--help` stay quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import BudgetError, DamagedStoreError, RuleVaultError, TooLargeError, UsageError

if TYPE_CHECKING:
    from .api import discover, mine, open
    from .classifier.estimator import RuleClassifier as RuleClassifier
    from .result import Rules

__version__ = "0.1.0"
__all__ = [
    "BudgetError",
    "DamagedStoreError",
    "RuleVaultError",
    "Rules",
    "TooLargeError",
    "UsageError",
    "discover",
    "mine",
    "open",
]

_HOMES = {
    "discover": ".api",
    "mine": ".api",
    "open": ".api",
    "Rules": ".result",
    "RuleClassifier": ".classifier.estimator",  # not in __all__: it needs scikit-learn
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
