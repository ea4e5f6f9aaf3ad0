"""What to compute: the plan, the kinds of input, and the keys of breakdowns."""
