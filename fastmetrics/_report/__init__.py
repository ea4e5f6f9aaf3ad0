"""The table of a report, its gates and its renderings."""
