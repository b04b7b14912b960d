"""What every daemon does alike: start, log and stop."""
