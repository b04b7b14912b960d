"""The parts of `genie init`."""
