"""Where bytes are read and written: local paths, URLs and other file systems."""
