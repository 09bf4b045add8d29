"""Questions about a stored result: filters, orders, covers, explanations and holdouts."""
