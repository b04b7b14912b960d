"""What Genie says: the guards, fixed notices, evidence in words, and the one way out."""
