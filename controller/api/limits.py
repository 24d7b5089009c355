"""Sizes beyond which a spec is refused. All are well above real use."""

MAX_CLIQUES = 32
MAX_REPLICAS = 10_000  # of a set, a clique or a group
MAX_PODS_PER_SET = 20_000
MAX_NAME_PARTS = 45  # set + group + clique; leaves a 63-character hostname room for its indices
MAX_CONCURRENT_REPLICAS = 100  # each has its clocks in the set's status
REVISION_HISTORY = 10
