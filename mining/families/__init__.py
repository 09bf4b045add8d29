"""The depth-first miner, which stores the confident class rules as disjoint families."""
