"""Partial aggregates: made from batches of rows, merged, and rolled up."""
