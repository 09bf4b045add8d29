"""Where the planner imports this from."""

from .planning import PLANNING_BYTES as PLANNING_BYTES
