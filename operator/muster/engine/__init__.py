"""What to do: cluster in, decisions out. No I/O, no clock, no asyncio."""
