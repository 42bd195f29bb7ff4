"""Gangs that nobody wrote a PodGroup for: those of workloads, and of manifests for other schedulers."""
