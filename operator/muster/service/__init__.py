"""The running operator."""
