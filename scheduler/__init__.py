"""Partitioning, the hypergraph, T-blocking and worker pools. Knows buckets, not rules."""
