/* The check that an index stores for each record. It guards against accidents, not forgery, and being part
 * of the file format it must not change. Each step is the NH hash of UMAC (RFC 4418), whose 32-bit products
 * the compiler turns into vector code on any CPU.
 */
#ifndef FASTSPLIT_DIGEST_H
#define FASTSPLIT_DIGEST_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { FS_DIGEST_STEP = 64 }; /* As many bytes past the end of the data must be readable. */

static inline uint32_t fs_load_half(const uint8_t *bytes) {
    uint32_t half;
    memcpy(&half, bytes, 4);
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    half = __builtin_bswap32(half);
#endif
    return half;
}

/* Bytes past `length`, which is at most a step, count as zeros. */
static inline uint64_t fs_digest_step(const uint8_t *data, size_t length) {
    static const uint32_t keys[16] = { /* The SHA-512 of "fastsplit". */
        0xea3ad906, 0x00adedb3, 0x7e1651fb, 0x11eb3794, 0x3cfc6b2d, 0x58c576ef, 0x1f51b9e6, 0x97d43ad7,
        0xd254b15e, 0x7fc67fee, 0xe14edb6f, 0x60ac0bf3, 0x2e764828, 0x5209e741, 0x02244e43, 0xbc27496d,
    };
    static const uint8_t ones_then_zeros[2 * FS_DIGEST_STEP] = {[0 ... FS_DIGEST_STEP - 1] = 0xff};
    const uint8_t *keep = ones_then_zeros + FS_DIGEST_STEP - length;
    uint64_t sum = 0;
#pragma GCC unroll 2 /* Unrolled fully, the loop would be gone before it could be vectorised. */
    for (int i = 0; i < 8; i++) {
        uint32_t a = (fs_load_half(data + 4 * i) & fs_load_half(keep + 4 * i)) + keys[i];
        uint32_t b = (fs_load_half(data + 32 + 4 * i) & fs_load_half(keep + 32 + 4 * i)) + keys[8 + i];
        sum += (uint64_t)a * b;
    }
    return sum;
}

static inline uint64_t fs_stir(uint64_t state) { return (state ^ state >> 32) * 0x9e3779b97f4a7c15ull; }

static inline uint32_t fs_digest(const uint8_t *data, size_t length, uint64_t seed) {
    uint64_t state = fs_stir(seed) + length;
    for (; length > FS_DIGEST_STEP; data += FS_DIGEST_STEP, length -= FS_DIGEST_STEP)
        state = fs_stir(state + fs_digest_step(data, FS_DIGEST_STEP));
    return fs_stir(state + fs_digest_step(data, length)) >> 32;
}

#endif
