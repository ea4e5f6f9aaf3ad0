"""What is kept of the rows, for one group or for many: counts, moments, losses and curves."""
