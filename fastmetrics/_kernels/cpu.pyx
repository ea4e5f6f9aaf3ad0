"""What the CPU can run. Compiled for the baseline only, so it is safe to import anywhere."""

from fastmetrics._kernels.intrinsics cimport supports_avx2


def has_avx2():
    return supports_avx2()
