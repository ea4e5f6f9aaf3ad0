from libc.stdint cimport int64_t, uint64_t


cdef extern from "intrinsics.h" nogil:
    bint supports_avx2()
    void prefetch(const void* base, Py_ssize_t bytes_ahead)
    int bit_length(uint64_t x)
    int64_t bits_of(double x)
    double double_of(int64_t bits)
    int64_t rank4(const int64_t* four, int64_t key)
    int64_t twice_rank4(const int64_t* four, int64_t key)
