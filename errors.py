"""The errors that RuleVault raises on purpose. Each message says what to do next."""


class RuleVaultError(Exception):
    """The work failed."""

    exit_status = 1


class UsageError(RuleVaultError, ValueError):
    """An option or the input is wrong."""

    exit_status = 2


class TooLargeError(UsageError):
    """The result would not fit the disk or the size limit.

    `remedy` holds options under which it does fit, by their keyword names.
    """

    def __init__(self, message: str, remedy: dict[str, object] | None = None) -> None:
        super().__init__(message)
        self.remedy = remedy or {}

    def __str__(self) -> str:
        options = ", ".join(f"{name}={value!r}" for name, value in self.remedy.items())
        return f"{self.args[0]} This fits: {options}." if options else str(self.args[0])


class StoreError(RuleVaultError):
    """The store cannot be written, as on a full disk. What it held is intact."""


class DamagedStoreError(StoreError):
    """The store's bytes are not the ones that were written."""


class BudgetError(UsageError):
    """A buffer was asked for more bytes than it has free."""
