"""Metrics with their intervals: computed from partial aggregates, reduced and contrasted."""
