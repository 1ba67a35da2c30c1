/* What only some processors have. A build with HUDIC_PORTABLE uses none of it. */
#ifndef HUDIC_PLATFORM_CPU_H
#define HUDIC_PLATFORM_CPU_H

#include <stdbool.h>
#include <stdint.h>

#if defined(__SSE2__) && !defined(HUDIC_PORTABLE)
#include <emmintrin.h>
#endif

/* For a loop that is worth compiling again for AVX2 and BMI2.
 * A function with this mark may be called only if hudic_cpu_has_wide_vectors(). */
#ifdef __x86_64__
#define HUDIC_WIDE_VECTORS __attribute__((target("avx2,bmi,bmi2")))
#else
#define HUDIC_WIDE_VECTORS
#endif

static inline bool hudic_cpu_has_wide_vectors(void) {
#if defined(__x86_64__) && !defined(HUDIC_PORTABLE)
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
#else
    return false;
#endif
}

/* A bit for each of eight numbers, which is set if it equals `wanted`. */
static inline unsigned hudic_equal_bits(const uint32_t *eight, uint32_t wanted) {
#if defined(__SSE2__) && !defined(HUDIC_PORTABLE)
    __m128i all = _mm_set1_epi32((int)wanted);
    __m128i low = _mm_cmpeq_epi32(_mm_loadu_si128((const __m128i *)eight), all);
    __m128i high = _mm_cmpeq_epi32(_mm_loadu_si128((const __m128i *)(eight + 4)), all);
    return (unsigned)_mm_movemask_epi8(
        _mm_packs_epi16(_mm_packs_epi32(low, high), _mm_setzero_si128()));
#else
    unsigned bits = 0;
    for (unsigned i = 0; i < 8; i++)
        bits |= eight[i] == wanted ? 1U << i : 0;
    return bits;
#endif
}

#endif
