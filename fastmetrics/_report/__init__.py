"""The columnar report, its gates and its renderings. It knows nothing of how it was computed."""
