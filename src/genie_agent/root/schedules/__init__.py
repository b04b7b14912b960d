"""The clock as a channel. Each schedule has a thread of its own, and each run is a turn."""
