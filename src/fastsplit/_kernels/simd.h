/* The only per-CPU code: bytes to match masks and counts, 64 bytes (one block) at a time.
 *
 * Both functions read exactly `64 * blocks` bytes, which need no alignment.
 *   match  sets bit i of masks[b] if byte 64 * b + i equals `wanted`, and returns FS_SAW_* flags.
 *   count  returns how many bytes equal `wanted`, or -1 if any equals `watched`. blocks <= FS_COUNT_BLOCKS.
 */
#ifndef FASTSPLIT_SIMD_H
#define FASTSPLIT_SIMD_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { FS_SAW_WATCHED = 1, FS_SAW_NON_ASCII = 2 };
enum { FS_COUNT_BLOCKS = 63 }; /* Four matches a block must fit an 8-bit lane. */

typedef struct {
    const char *name;
    int (*match)(const uint8_t *bytes, size_t blocks, uint8_t wanted, uint8_t watched, uint64_t *masks);
    int (*count)(const uint8_t *bytes, size_t blocks, uint8_t wanted, uint8_t watched);
} fs_backend;

static inline int fs_flags(int watched, int non_ascii) {
    return (watched ? FS_SAW_WATCHED : 0) | (non_ascii ? FS_SAW_NON_ASCII : 0);
}

/* Portable: eight bytes in a general register. */

#define FS_ONES 0x0101010101010101ull

static inline uint64_t fs_load_word(const uint8_t *bytes) {
    uint64_t word;
    memcpy(&word, bytes, 8);
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    word = __builtin_bswap64(word);
#endif
    return word;
}

/* 1 in each byte of `word` that equals `byte`, else 0. No carry crosses from one byte to the next. */
static inline uint64_t fs_word_equals(uint64_t word, uint8_t byte) {
    const uint64_t low7 = FS_ONES * 0x7f, differs = word ^ FS_ONES * byte;
    return ~(((differs & low7) + low7) | differs) >> 7 & FS_ONES;
}

static int fs_match_portable(const uint8_t *bytes, size_t blocks, uint8_t wanted, uint8_t watched, uint64_t *masks) {
    uint64_t seen = 0, all = 0;
    for (size_t b = 0; b < blocks; b++) {
        uint64_t mask = 0;
        for (int shift = 0; shift < 64; shift += 8, bytes += 8) {
            uint64_t word = fs_load_word(bytes);
            mask |= (fs_word_equals(word, wanted) * 0x0102040810204080ull >> 56) << shift;
            seen |= fs_word_equals(word, watched);
            all |= word;
        }
        masks[b] = mask;
    }
    return fs_flags(seen != 0, (all & FS_ONES * 0x80) != 0);
}

static int fs_count_portable(const uint8_t *bytes, size_t blocks, uint8_t wanted, uint8_t watched) {
    uint64_t seen = 0, total = 0;
    for (size_t i = 0; i < 64 * blocks; i += 8) {
        uint64_t word = fs_load_word(bytes + i);
        total += fs_word_equals(word, wanted) * FS_ONES >> 56;
        seen |= fs_word_equals(word, watched);
    }
    return seen ? -1 : (int)total;
}

#if defined(__aarch64__) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define FS_NEON
#include <arm_neon.h>

static int fs_match_neon(const uint8_t *bytes, size_t blocks, uint8_t wanted, uint8_t watched, uint64_t *masks) {
    /* NEON has no movemask: keep one bit of each lane, then add neighbours until 8 bytes are left. */
    const uint8x16_t bit = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    const uint8x16_t want = vdupq_n_u8(wanted), watch = vdupq_n_u8(watched);
    uint8x16_t seen = vdupq_n_u8(0), all = seen;
    for (size_t i = 0; i < blocks; i++, bytes += 64) {
        uint8x16_t a = vld1q_u8(bytes), b = vld1q_u8(bytes + 16), c = vld1q_u8(bytes + 32), d = vld1q_u8(bytes + 48);
        uint8x16_t sums = vpaddq_u8(vpaddq_u8(vceqq_u8(a, want) & bit, vceqq_u8(b, want) & bit),
                                    vpaddq_u8(vceqq_u8(c, want) & bit, vceqq_u8(d, want) & bit));
        vst1_u8((uint8_t *)(masks + i), vget_low_u8(vpaddq_u8(sums, sums)));
        seen |= vorrq_u8(vceqq_u8(a, watch) | vceqq_u8(b, watch), vceqq_u8(c, watch) | vceqq_u8(d, watch));
        all = vmaxq_u8(all, vmaxq_u8(a | b, c | d));
    }
    return fs_flags(vmaxvq_u8(seen), vmaxvq_u8(all) >> 7);
}

static int fs_count_neon(const uint8_t *bytes, size_t blocks, uint8_t wanted, uint8_t watched) {
    const uint8x16_t want = vdupq_n_u8(wanted), watch = vdupq_n_u8(watched);
    uint8x16_t seen = vdupq_n_u8(0), left = seen, right = seen;
    for (size_t i = 0; i < blocks; i++, bytes += 64) {
        uint8x16_t a = vld1q_u8(bytes), b = vld1q_u8(bytes + 16), c = vld1q_u8(bytes + 32), d = vld1q_u8(bytes + 48);
        left = vsubq_u8(left, vaddq_u8(vceqq_u8(a, want), vceqq_u8(b, want))); /* A match is -1. */
        right = vsubq_u8(right, vaddq_u8(vceqq_u8(c, want), vceqq_u8(d, want)));
        seen = vmaxq_u8(seen, vmaxq_u8(vceqq_u8(a, watch) | vceqq_u8(b, watch),
                                       vceqq_u8(c, watch) | vceqq_u8(d, watch)));
    }
    return vmaxvq_u8(seen) ? -1 : vaddlvq_u8(vaddq_u8(left, right));
}

#elif defined(__x86_64__)
#define FS_X86
#include <immintrin.h>

/* SSE2 and AVX2 differ only in width, and so in the prefix (P) and suffix (S) of their intrinsics. */
#define FS_X86_BACKEND(name, vector, P, S)                                                                \
    __attribute__((target(#name))) static int fs_match_##name(                                            \
        const uint8_t *bytes, size_t blocks, uint8_t wanted, uint8_t watched, uint64_t *masks) {          \
        const vector want = P##set1_epi8((char)wanted), watch = P##set1_epi8((char)watched);              \
        vector seen = P##setzero_##S(), all = seen;                                                       \
        for (size_t b = 0; b < blocks; b++, bytes += 64) {                                                \
            uint64_t mask = 0;                                                                            \
            for (size_t i = 0; i < 64; i += sizeof(vector)) {                                             \
                vector lanes = P##loadu_##S((const vector *)(bytes + i));                                 \
                mask |= (uint64_t)(uint32_t)P##movemask_epi8(P##cmpeq_epi8(lanes, want)) << i;            \
                seen = P##or_##S(seen, P##cmpeq_epi8(lanes, watch));                                      \
                all = P##or_##S(all, lanes);                                                              \
            }                                                                                             \
            masks[b] = mask;                                                                              \
        }                                                                                                 \
        return fs_flags(P##movemask_epi8(seen), P##movemask_epi8(all));                                   \
    }                                                                                                     \
    __attribute__((target(#name))) static int fs_count_##name(                                            \
        const uint8_t *bytes, size_t blocks, uint8_t wanted, uint8_t watched) {                           \
        const vector want = P##set1_epi8((char)wanted), watch = P##set1_epi8((char)watched);              \
        vector seen = P##setzero_##S(), tally = seen;                                                     \
        for (size_t b = 0; b < blocks; b++, bytes += 64) {                                                \
            for (size_t i = 0; i < 64; i += sizeof(vector)) {                                             \
                vector lanes = P##loadu_##S((const vector *)(bytes + i));                                 \
                tally = P##sub_epi8(tally, P##cmpeq_epi8(lanes, want));                                   \
                seen = P##or_##S(seen, P##cmpeq_epi8(lanes, watch));                                      \
            }                                                                                             \
        }                                                                                                 \
        uint64_t sums[sizeof(vector) / 8], total = 0;                                                     \
        P##storeu_##S((vector *)sums, P##sad_epu8(tally, P##setzero_##S()));                              \
        for (size_t i = 0; i < sizeof(vector) / 8; i++) total += sums[i];                                 \
        return P##movemask_epi8(seen) ? -1 : (int)total;                                                  \
    }

FS_X86_BACKEND(sse2, __m128i, _mm_, si128)
FS_X86_BACKEND(avx2, __m256i, _mm256_, si256)
#endif

/* The back ends that this CPU can run, fastest first, up to an entry with no name. */
static inline const fs_backend *fs_backends(void) {
    static const fs_backend all[] = {
#if defined(FS_NEON)
        {"neon", fs_match_neon, fs_count_neon},
#elif defined(FS_X86)
        {"avx2", fs_match_avx2, fs_count_avx2},
        {"sse2", fs_match_sse2, fs_count_sse2},
#endif
        {"portable", fs_match_portable, fs_count_portable},
        {NULL, NULL, NULL},
    };
#if defined(FS_X86)
    if (!__builtin_cpu_supports("avx2")) return all + 1;
#endif
    return all;
}

#endif
