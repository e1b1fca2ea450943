/* The only per-CPU code: bytes to match masks and counts, 64 bytes (one block) at a time.
 *
 * The first three read exactly `64 * blocks` bytes. Nothing needs alignment.
 *   match      sets bit i of masks[b] if byte 64 * b + i equals `wanted`. Returns whether any byte is not ASCII.
 *              Meanwhile it fetches as many bytes from `ahead`, which need not be valid, into the cache.
 *   line_ends  does the same for bytes that are CR or LF.
 *   count_lf   returns how many bytes are LF, or -1 if any is CR. blocks <= FS_COUNT_BLOCKS.
 *   select     copies units[i] to `out` where keep[i] is 1 and not 0, and returns how many that is.
 *              `length` is a multiple of 8, and `out` has room for that many.
 */
#ifndef FASTSPLIT_SIMD_H
#define FASTSPLIT_SIMD_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { FS_COUNT_BLOCKS = 63 }; /* Four matches a block must fit an 8-bit lane. */

typedef struct {
    const char *name;
    int (*match)(const uint8_t *bytes, size_t blocks, uint8_t wanted, uint64_t *masks, const uint8_t *ahead);
    int (*line_ends)(const uint8_t *bytes, size_t blocks, uint64_t *masks, const uint8_t *ahead);
    int (*count_lf)(const uint8_t *bytes, size_t blocks);
    size_t (*select)(const uint16_t *units, const uint8_t *keep, size_t length, uint16_t *out);
} fs_backend;

/* A back end supplies fs_masks_NAME, for two wanted bytes, fs_count_lf_NAME and fs_select_NAME. */
#define FS_ENTRY_POINTS(name, attributes)                                                             \
    attributes static int fs_match_##name(                                                            \
        const uint8_t *bytes, size_t blocks, uint8_t wanted, uint64_t *masks, const uint8_t *ahead) { \
        return fs_masks_##name(bytes, blocks, wanted, wanted, masks, ahead);                          \
    }                                                                                                 \
    attributes static int fs_line_ends_##name(                                                        \
        const uint8_t *bytes, size_t blocks, uint64_t *masks, const uint8_t *ahead) {                 \
        return fs_masks_##name(bytes, blocks, '\n', '\r', masks, ahead);                              \
    }
#define FS_BACKEND(name) {#name, fs_match_##name, fs_line_ends_##name, fs_count_lf_##name, fs_select_##name}
#define FS_INLINE static inline __attribute__((always_inline))

/* Portable: eight bytes in a general register. */

#define FS_ONES 0x0101010101010101ull
#define FS_GATHER 0x0102040810204080ull /* Multiplying by it moves the low bit of each byte into the top byte. */

FS_INLINE uint64_t fs_load_word(const uint8_t *bytes) {
    uint64_t word;
    memcpy(&word, bytes, 8);
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    word = __builtin_bswap64(word);
#endif
    return word;
}

/* 1 in each byte of `word` that equals `byte`, else 0. No carry crosses from one byte to the next. */
FS_INLINE uint64_t fs_word_equals(uint64_t word, uint8_t byte) {
    const uint64_t low7 = FS_ONES * 0x7f, differs = word ^ FS_ONES * byte;
    return ~(((differs & low7) + low7) | differs) >> 7 & FS_ONES;
}

FS_INLINE int fs_masks_portable(
    const uint8_t *bytes, size_t blocks, uint8_t x, uint8_t y, uint64_t *masks, const uint8_t *ahead) {
    uint64_t all = 0;
    for (size_t b = 0; b < blocks; b++) {
        uint64_t mask = 0;
        for (int shift = 0; shift < 64; shift += 8, bytes += 8) {
            uint64_t word = fs_load_word(bytes), found = fs_word_equals(word, x) | fs_word_equals(word, y);
            mask |= (found * FS_GATHER >> 56) << shift;
            all |= word;
        }
        masks[b] = mask;
        __builtin_prefetch(ahead + 64 * b);
    }
    return (all & FS_ONES * 0x80) != 0;
}

static int fs_count_lf_portable(const uint8_t *bytes, size_t blocks) {
    uint64_t cr = 0, total = 0;
    for (size_t i = 0; i < 64 * blocks; i += 8) {
        uint64_t word = fs_load_word(bytes + i);
        total += fs_word_equals(word, '\n') * FS_ONES >> 56;
        cr |= fs_word_equals(word, '\r');
    }
    return cr ? -1 : (int)total;
}

static size_t fs_select_portable(const uint16_t *units, const uint8_t *keep, size_t length, uint16_t *out) {
    size_t count = 0;
    for (size_t i = 0; i < length; count += keep[i++]) out[count] = units[i];
    return count;
}

FS_ENTRY_POINTS(portable, )

/* For each choice among eight units, the byte shuffle that brings them to the front. */
static uint8_t fs_selections[256][16];

#define FS_SELECT(name, attributes, shuffle_into)                                               \
    attributes static size_t fs_select_##name(                                                  \
        const uint16_t *units, const uint8_t *keep, size_t length, uint16_t *out) {             \
        size_t count = 0;                                                                       \
        for (size_t i = 0; i < length; i += 8) {                                                \
            uint64_t flags = fs_load_word(keep + i);                                            \
            shuffle_into(out + count, units + i, fs_selections[flags * FS_GATHER >> 56]);       \
            count += flags * FS_ONES >> 56;                                                     \
        }                                                                                       \
        return count;                                                                           \
    }

#if defined(__aarch64__) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define FS_NEON
#include <arm_neon.h>

/* Two different bytes are always CR and LF, which one look-up in a table of 16 finds. */
FS_INLINE uint8x16_t fs_lanes_equal(uint8x16_t lanes, uint8_t x, uint8_t y) {
    const uint8x16_t line_ends = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0, 0, 0xff, 0, 0};
    return x == y ? vceqq_u8(lanes, vdupq_n_u8(x)) : vqtbl1q_u8(line_ends, lanes);
}

FS_INLINE int fs_masks_neon(
    const uint8_t *bytes, size_t blocks, uint8_t x, uint8_t y, uint64_t *masks, const uint8_t *ahead) {
    /* NEON has no movemask: keep one bit of each lane, then add neighbours until 8 bytes are left. */
    const uint8x16_t bit = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    uint8x16_t all = vdupq_n_u8(0);
    for (size_t i = 0; i < blocks; i++, bytes += 64) {
        uint8x16_t a = vld1q_u8(bytes), b = vld1q_u8(bytes + 16), c = vld1q_u8(bytes + 32), d = vld1q_u8(bytes + 48);
        uint8x16_t sums = vpaddq_u8(vpaddq_u8(fs_lanes_equal(a, x, y) & bit, fs_lanes_equal(b, x, y) & bit),
                                    vpaddq_u8(fs_lanes_equal(c, x, y) & bit, fs_lanes_equal(d, x, y) & bit));
        vst1_u8((uint8_t *)(masks + i), vget_low_u8(vpaddq_u8(sums, sums)));
        all = vmaxq_u8(all, vmaxq_u8(a | b, c | d)); /* Unlike a fourth OR, this is not made into one long chain. */
        __builtin_prefetch(ahead + 64 * i);
    }
    return vmaxvq_u8(all) >> 7;
}

static int fs_count_lf_neon(const uint8_t *bytes, size_t blocks) {
    const uint8x16_t weight = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 8, 0, 0}; /* One CR outweighs four LFs. */
    uint8x16_t tally = vdupq_n_u8(0), heaviest = tally;
    for (size_t i = 0; i < blocks; i++, bytes += 64) {
        uint8x16_t sum = vqaddq_u8(vqtbl1q_u8(weight, vld1q_u8(bytes)) + vqtbl1q_u8(weight, vld1q_u8(bytes + 16)),
                                   vqtbl1q_u8(weight, vld1q_u8(bytes + 32)) + vqtbl1q_u8(weight, vld1q_u8(bytes + 48)));
        tally += sum;
        heaviest |= sum;
    }
    return vmaxvq_u8(heaviest) >= 8 ? -1 : vaddlvq_u8(tally);
}

FS_INLINE void fs_shuffle_neon(void *out, const void *bytes, const uint8_t *order) {
    vst1q_u8(out, vqtbl1q_u8(vld1q_u8(bytes), vld1q_u8(order)));
}

FS_SELECT(neon, , fs_shuffle_neon)
FS_ENTRY_POINTS(neon, )

#elif defined(__x86_64__)
#define FS_X86
#include <immintrin.h>

/* SSE2 and AVX2 differ only in width, and so in the prefix (P) and suffix (S) of their intrinsics. */
#define FS_X86_BACKEND(name, vector, P, S)                                                                  \
    __attribute__((target(#name))) FS_INLINE int fs_masks_##name(                                           \
        const uint8_t *bytes, size_t blocks, uint8_t x, uint8_t y, uint64_t *masks, const uint8_t *ahead) { \
        const vector xs = P##set1_epi8((char)x), ys = P##set1_epi8((char)y);                                \
        vector all = P##setzero_##S();                                                                      \
        for (size_t b = 0; b < blocks; b++, bytes += 64) {                                                  \
            uint64_t mask = 0;                                                                              \
            for (size_t i = 0; i < 64; i += sizeof(vector)) {                                               \
                vector lanes = P##loadu_##S((const vector *)(bytes + i));                                   \
                vector found = P##or_##S(P##cmpeq_epi8(lanes, xs), P##cmpeq_epi8(lanes, ys));               \
                mask |= (uint64_t)(uint32_t)P##movemask_epi8(found) << i;                                   \
                all = P##or_##S(all, lanes);                                                                \
            }                                                                                               \
            masks[b] = mask;                                                                                \
            __builtin_prefetch(ahead + 64 * b);                                                             \
        }                                                                                                   \
        return P##movemask_epi8(all) != 0;                                                                  \
    }                                                                                                       \
    __attribute__((target(#name))) static int fs_count_lf_##name(const uint8_t *bytes, size_t blocks) {     \
        vector cr = P##setzero_##S(), tally = cr;                                                           \
        for (size_t i = 0; i < 64 * blocks; i += sizeof(vector)) {                                          \
            vector lanes = P##loadu_##S((const vector *)(bytes + i));                                       \
            tally = P##sub_epi8(tally, P##cmpeq_epi8(lanes, P##set1_epi8('\n'))); /* A match is -1. */      \
            cr = P##or_##S(cr, P##cmpeq_epi8(lanes, P##set1_epi8('\r')));                                   \
        }                                                                                                   \
        uint64_t sums[sizeof(vector) / 8], total = 0;                                                       \
        P##storeu_##S((vector *)sums, P##sad_epu8(tally, P##setzero_##S()));                                \
        for (size_t i = 0; i < sizeof(vector) / 8; i++) total += sums[i];                                   \
        return P##movemask_epi8(cr) ? -1 : (int)total;                                                      \
    }                                                                                                       \
    FS_ENTRY_POINTS(name, __attribute__((target(#name))))

FS_X86_BACKEND(sse2, __m128i, _mm_, si128)
FS_X86_BACKEND(avx2, __m256i, _mm256_, si256)

#define FS_SHUFFLE_AVX2(out, bytes, order) \
    _mm_storeu_si128((void *)(out), _mm_shuffle_epi8(_mm_loadu_si128((void *)(bytes)), _mm_loadu_si128((void *)(order))))

FS_SELECT(avx2, __attribute__((target("avx2"))), FS_SHUFFLE_AVX2)
#define fs_select_sse2 fs_select_portable /* SSE2 has no byte shuffle. */
#endif

/* Sets up the back ends that this CPU can run, and returns them, fastest first, up to an entry with no name. */
static inline const fs_backend *fs_backends(void) {
    static const fs_backend all[] = {
#if defined(FS_NEON)
        FS_BACKEND(neon),
#elif defined(FS_X86)
        FS_BACKEND(avx2),
        FS_BACKEND(sse2),
#endif
        FS_BACKEND(portable),
        {0},
    };
    for (int choice = 0; choice < 256; choice++) {
        for (int byte = 0, kept = 0; byte < 16; byte++) {
            if (choice >> byte / 2 & 1) fs_selections[choice][kept++] = byte;
        }
    }
#if defined(FS_X86)
    if (!__builtin_cpu_supports("avx2")) return all + 1;
#endif
    return all;
}

#endif
