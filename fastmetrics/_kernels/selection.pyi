from fastmetrics._kernels.layout import Floats

def middles(sizes: Floats) -> Floats:
    """Return the lower and the upper middle value of each row, which is overwritten.

    No value may be NaN or have its sign set.
    """
