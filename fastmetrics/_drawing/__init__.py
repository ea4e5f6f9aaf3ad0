"""Draws on Matplotlib's axes, for `fastmetrics.plot`, the command and the page of a report."""
