"""From any container to plain arrays, and every message about bad input."""
