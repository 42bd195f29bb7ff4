"""Muster: a batch scheduler for shared Kubernetes and GPU clusters."""
