"""Hashes the units of resampling into buckets. Saved evaluations rest on these very bits."""

cimport numpy as cnp
from libc.stdint cimport int64_t, uint8_t, uint64_t

from fastmetrics._kernels.intrinsics cimport prefetch
from fastmetrics._kernels.reader cimport BLOCK, Reader, attach, block_size, read_labels
from fastmetrics._kernels.strings cimport Strings, Text, read_texts, strings_of

import numpy as np

cnp.import_array()

cdef enum:
    TOGETHER = 4  # strings that are hashed side by side, since each byte waits for the one before

cdef uint64_t FNV_START = 0xCBF29CE484222325ULL

ctypedef fused hashed:  # a bucket, or all bits of the hash
    uint8_t
    uint64_t


cdef inline uint64_t mix(uint64_t key) noexcept nogil:
    """SplitMix64's."""
    key += 0x9E3779B97F4A7C15ULL
    key = (key ^ (key >> 30)) * 0xBF58476D1CE4E5B9ULL
    key = (key ^ (key >> 27)) * 0x94D049BB133111EBULL
    return key ^ (key >> 31)


cdef inline uint8_t bucket_of(uint64_t key) noexcept nogil:
    return mix(key) >> 58


cdef inline uint64_t fnv(uint64_t key, uint8_t byte) noexcept nogil:
    return (key ^ byte) * 0x100000001B3ULL


cdef inline uint64_t key_of(
    const uint8_t* text, Py_ssize_t size, uint64_t begun, Py_ssize_t done
) noexcept nogil:
    """The integer that a text spells, modulo 2 ** 64; or else its FNV-1a hash.

    `begun` is the hash of the bytes that are `done`.
    """
    cdef bint negative = size > 1 and text[0] == c"-"
    cdef bint has_point = size > 2 and text[size - 2] == c"." and text[size - 1] == c"0"
    cdef uint64_t key = 0
    cdef Py_ssize_t i
    for i in range(negative, size - 2 * has_point):
        if not c"0" <= text[i] <= c"9":
            break
        key = 10 * key + (text[i] - c"0")
    else:
        return -key if negative else key
    for i in range(done, size):
        begun = fnv(begun, text[i])
    return begun


def of_integers(keys, uint8_t[::1] out, Py_ssize_t start, Py_ssize_t stop):
    cdef Reader reader
    cdef const int64_t* x
    cdef uint8_t* buckets
    cdef Py_ssize_t i, n, row = start
    attach(&reader, keys, stop)
    if out.shape[0] < stop:
        raise IndexError("no room for the buckets")
    with nogil:
        while row < stop:
            n = block_size(row, stop)
            x, buckets = read_labels(&reader, row, n), &out[row]
            for i in range(n):
                prefetch(x + i, 8 * BLOCK)
                buckets[i] = bucket_of(x[i])
            row += n


def of_rows(uint64_t first, uint8_t[::1] out, Py_ssize_t start, Py_ssize_t stop):
    cdef uint64_t bits
    cdef Py_ssize_t i, j
    if not 0 <= start <= stop <= out.shape[0] // 8:
        raise IndexError("no room for the buckets")
    cdef uint8_t* buckets = &out[0] if stop else NULL
    with nogil:
        for i in range(start, stop):
            bits = mix(first + i) & 0x3F3F3F3F3F3F3F3FULL
            for j in range(8):
                buckets[8 * i + j] = <uint8_t>(bits >> 8 * j)


def of_strings(strings, hashed[::1] out, Py_ssize_t start, Py_ssize_t stop):
    cdef Strings source = strings_of(strings, stop)
    cdef uint64_t key, a, b, c, d
    cdef uint64_t[TOGETHER] keys
    cdef Text[TOGETHER] texts
    cdef Py_ssize_t i, j, n, shortest
    if not 0 <= start <= stop <= out.shape[0]:
        raise IndexError("no room for the buckets")
    with nogil:
        while start < stop:
            n = min(<Py_ssize_t>TOGETHER, stop - start)
            read_texts(source, start, n, texts)
            shortest = texts[0].size if n == TOGETHER else 0
            for j in range(n):
                shortest = min(shortest, texts[j].size)
            a = b = c = d = FNV_START
            for i in range(shortest):
                a, b = fnv(a, texts[0].data[i]), fnv(b, texts[1].data[i])
                c, d = fnv(c, texts[2].data[i]), fnv(d, texts[3].data[i])
            keys[0], keys[1], keys[2], keys[3] = a, b, c, d
            for j in range(n):
                key = key_of(texts[j].data, texts[j].size, keys[j], shortest)
                out[start + j] = bucket_of(key) if hashed is uint8_t else mix(key)
            start += n


def of_objects(list values):
    cdef bytes text
    cdef Py_ssize_t i
    result = np.empty(len(values), np.uint8)
    cdef uint8_t[::1] out = result
    for i in range(len(values)):
        text = str(values[i]).encode("utf-8", "surrogatepass")
        out[i] = bucket_of(key_of(text, len(text), FNV_START, 0))
    return result
