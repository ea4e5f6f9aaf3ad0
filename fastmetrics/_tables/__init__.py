"""From files and frames to batches, from batches to states, and from states to reports."""
