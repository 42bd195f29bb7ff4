"""Long measurements against the real API server. `make bench` runs them; docs/benchmarks.md has the method."""
