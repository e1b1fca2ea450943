/* Sixteen bytes that the compiler's own operators work on, on any CPU. A comparison gives 0xff where it holds. */
#ifndef FASTSPLIT_VECTOR_H
#define FASTSPLIT_VECTOR_H

#include "simd.h"

typedef uint8_t fs_vector __attribute__((vector_size(16)));
typedef int8_t fs_signed_vector __attribute__((vector_size(16)));

FS_INLINE fs_vector fs_vector_load(const void *bytes) {
    fs_vector vector;
    memcpy(&vector, bytes, 16);
    return vector;
}

FS_INLINE void fs_vector_store(void *out, fs_vector vector) { memcpy(out, &vector, 16); }

FS_INLINE fs_vector fs_vector_zero(void) { return (fs_vector){0}; }

FS_INLINE int fs_vector_any(fs_vector vector) {
    uint64_t halves[2];
    memcpy(halves, &vector, 16);
    return (halves[0] | halves[1]) != 0;
}

/* Store 16 units, each made of a lane of `low` and the same lane of `high`. */
FS_INLINE void fs_vector_store_units(uint16_t *out, fs_vector low, fs_vector high) {
#if defined(FS_NEON)
    fs_vector_store(out, vzip1q_u8(low, high));
    fs_vector_store(out + 8, vzip2q_u8(low, high));
#elif defined(FS_X86)
    fs_vector_store(out, (fs_vector)_mm_unpacklo_epi8((__m128i)low, (__m128i)high));
    fs_vector_store(out + 8, (fs_vector)_mm_unpackhi_epi8((__m128i)low, (__m128i)high));
#else
    for (int i = 0; i < 16; i++) out[i] = low[i] | high[i] << 8;
#endif
}

#endif
