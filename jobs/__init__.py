"""One call of a verb that searches, from loading its input to publishing its result."""
