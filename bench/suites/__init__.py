"""Every suite by name, in the order that a whole run takes them."""

from . import (
    applying,
    cluster,
    discovery,
    formats,
    hard,
    limits,
    queries,
    release,
    rivals,
    startup,
    traffic,
)

SUITES = {
    "discover": discovery.speed,
    "findings": discovery.quality,
    "apply": applying.applying,
    "classes": rivals.classes,
    "baskets": rivals.baskets,
    "itemsets": rivals.itemsets,
    "paging": rivals.small_budget,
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
    "release": release.release,
    "io": traffic.io,
    "cluster": cluster.cluster,
}
