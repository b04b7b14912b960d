"""A second look at a posted answer, by a call that can only ask one question."""
