"""Writes rules to files, as a stream, in the format that the extension names."""
