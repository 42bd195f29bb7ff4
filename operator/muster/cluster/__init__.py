"""What is known about the cluster, kept up to date from events."""
