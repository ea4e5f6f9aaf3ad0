"""States, which add, and the formulas that read metrics from them."""
