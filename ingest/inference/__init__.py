"""Decides what a column is: text, numbers or an identifier, and where its numbers are cut."""
