"""The search by columns, for a table's class rules."""
