from fastmetrics._kernels.layout import Floats

def score_bounds(areas: Floats, positives: Floats, negatives: Floats, z: float) -> Floats:
    """Return Newcombe's low and high ends: the areas within z of each, by their own variance."""
