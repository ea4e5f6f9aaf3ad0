/* The few operations that portable C cannot say, or that compilers do not vectorise. */
#ifndef FASTMETRICS_INTRINSICS_H
#define FASTMETRICS_INTRINSICS_H

#include <stdint.h>
#include <string.h>

#if defined(_MSC_VER)
#include <intrin.h>
#elif defined(__AVX2__)
#include <immintrin.h>
#endif

/* Whether the CPU has the instructions of the AVX2 build, and the OS saves their registers. */
static inline int supports_avx2(void) {
#if defined(_MSC_VER) && defined(_M_X64)
    const int popcnt_osxsave_avx = 1 << 23 | 1 << 27 | 1 << 28, bmi_avx2 = 1 << 3 | 1 << 5 | 1 << 8;
    int registers[4];
    __cpuid(registers, 1);
    if ((registers[2] & popcnt_osxsave_avx) != popcnt_osxsave_avx || (_xgetbv(0) & 6) != 6)
        return 0;
    __cpuidex(registers, 7, 0);
    return (registers[1] & bmi_avx2) == bmi_avx2;
#elif defined(__x86_64__)
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")
        && __builtin_cpu_supports("popcnt");
#else
    return 0;
#endif
}

/* A hint only: the address need not be valid. */
static inline void prefetch(const void *base, intptr_t bytes_ahead) {
#if defined(__GNUC__)
    __builtin_prefetch((const void *)((uintptr_t)base + bytes_ahead));
#elif defined(_M_X64)
    _mm_prefetch((const char *)((uintptr_t)base + bytes_ahead), _MM_HINT_T0);
#endif
}

static inline int bit_length(uint64_t x) {
#if defined(_MSC_VER)
    unsigned long top;
    return _BitScanReverse64(&top, x) ? (int)top + 1 : 0;
#else
    return x ? 64 - __builtin_clzll(x) : 0;
#endif
}

static inline int64_t bits_of(double x) {
    int64_t bits;
    memcpy(&bits, &x, 8);
    return bits;
}

static inline double double_of(int64_t bits) {
    double x;
    memcpy(&x, &bits, 8);
    return x;
}

/* How many of four keys are less than `key`. */
static inline int64_t rank4(const int64_t *four, int64_t key) {
#if defined(__AVX2__)
    __m256i less = _mm256_cmpgt_epi64(_mm256_set1_epi64x(key), _mm256_loadu_si256((const __m256i *)four));
    return _mm_popcnt_u32(_mm256_movemask_pd(_mm256_castsi256_pd(less)));
#else
    return (four[0] < key) + (four[1] < key) + (four[2] < key) + (four[3] < key);
#endif
}

/* Over four keys: 2 for each that is less than `key`, and 1 for each that equals it. */
static inline int64_t twice_rank4(const int64_t *four, int64_t key) {
#if defined(__AVX2__)
    __m256i window = _mm256_loadu_si256((const __m256i *)four), probe = _mm256_set1_epi64x(key);
    int less = _mm256_movemask_pd(_mm256_castsi256_pd(_mm256_cmpgt_epi64(probe, window)));
    int more = _mm256_movemask_pd(_mm256_castsi256_pd(_mm256_cmpgt_epi64(window, probe)));
    return 4 + _mm_popcnt_u32(less) - _mm_popcnt_u32(more);
#else
    int64_t total = 0;
    for (int i = 0; i < 4; i++) total += (four[i] < key) + (four[i] <= key);
    return total;
#endif
}

#endif
