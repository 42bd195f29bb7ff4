"""The operator's own engine under a virtual clock, with no API server."""
