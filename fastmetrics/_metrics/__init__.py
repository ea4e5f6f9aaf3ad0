"""The registry of metrics, their formulas by family, and their intervals."""
