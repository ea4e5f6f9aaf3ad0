"""The public `evaluate`, `Evaluation` and `Metrics`, and the formats in which they are saved."""
