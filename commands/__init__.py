"""One module a verb: each parses, calls and prints."""
