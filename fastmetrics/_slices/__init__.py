"""The search for slices of the rows on which a model is worse."""
