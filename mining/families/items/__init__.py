"""The search by items, for any rules or itemsets."""
