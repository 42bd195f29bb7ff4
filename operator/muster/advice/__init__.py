"""What `muster explain` and `muster status` say, worked out from listed objects with no I/O."""
