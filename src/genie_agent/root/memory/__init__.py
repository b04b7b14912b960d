"""Learning from threads: outcomes, candidate notes, and the documents that the owner adds."""
