"""A read-only page about the cluster, and the JSON API behind it."""
