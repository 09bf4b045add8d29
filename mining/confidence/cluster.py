"""Where the planner imports this from."""

from .buckets import MAX_ATTRIBUTES as MAX_ATTRIBUTES
