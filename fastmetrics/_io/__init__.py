"""From paths, files and frames to batches whose types are final."""
