"""From batches to states, and from states to reports."""
