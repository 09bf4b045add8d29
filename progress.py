"""How long work tells its caller where it is."""

from collections.abc import Callable

# Called with the stage's name, the work done, and the work in all (None when unknown).
Progress = Callable[[str, float, float | None], None]


def silent(stage: str, done: float, total: float | None) -> None:
    """Report to nobody."""
