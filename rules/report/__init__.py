"""One offline HTML page about a result."""
