"""Every suite by name, in the order that a whole run takes them."""

from . import cluster, discovery, formats, hard, limits, queries, rivals, startup, traffic

SUITES = {
    "discover": discovery.speed,
    "findings": discovery.quality,
    "classes": rivals.classes,
    "baskets": rivals.baskets,
    "caren": rivals.caren,
    "wide": hard.wide,
    "filters": hard.filters,
    "loading": formats.loading,
    "inputs": formats.inputs,
    "exports": formats.exports,
    "queries": queries.queries,
    "memory": limits.memory,
    "workers": limits.workers,
    "budget": limits.budget,
    "startup": startup.startup,
    "io": traffic.io,
    "cluster": cluster.cluster,
}
