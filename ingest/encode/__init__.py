"""From cells to the records of the page store."""
