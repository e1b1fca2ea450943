/* Checks each back end that this CPU has against plain loops, and prints the names of those that agree. */
#include <stdio.h>
#include <stdlib.h>

#include "simd.h"

static int agrees(const fs_backend *backend, const uint8_t *bytes, size_t blocks, uint8_t wanted) {
    uint64_t matches[FS_COUNT_BLOCKS], ends[FS_COUNT_BLOCKS];
    int by_match = backend->match(bytes, blocks, wanted, matches, bytes);
    int by_ends = backend->line_ends(bytes, blocks, ends, bytes);
    int non_ascii = 0, lfs = 0, crs = 0;
    for (size_t i = 0; i < 64 * blocks; i++) {
        if ((matches[i / 64] >> i % 64 & 1) != (bytes[i] == wanted)) return 0;
        if ((ends[i / 64] >> i % 64 & 1) != (bytes[i] == '\n' || bytes[i] == '\r')) return 0;
        non_ascii |= bytes[i] >> 7;
        lfs += bytes[i] == '\n';
        crs += bytes[i] == '\r';
    }
    uint16_t units[64], selected[64];
    uint8_t keep[64];
    for (int i = 0; i < 64; i++) units[i] = rand(), keep[i] = rand() % 256 < wanted;
    size_t count = backend->select(units, keep, 64, selected), kept = 0;
    for (int i = 0; i < 64; i++) {
        if (keep[i] && selected[kept++] != units[i]) return 0;
    }
    return count == kept && by_match == non_ascii && by_ends == non_ascii &&
           backend->count_lf(bytes, blocks) == (crs ? -1 : lfs);
}

int main(void) {
    static uint8_t buffer[64 * FS_COUNT_BLOCKS + 64];
    for (const fs_backend *backend = fs_backends(); backend->name; backend++) {
        srand(1);
        for (int round = 0; round < 4096; round++) {
            uint8_t wanted = round, *bytes = buffer + rand() % 64;
            const uint8_t common[] = {'\n', 'a', wanted, '\r', wanted ^ 0x80, wanted + 1};
            size_t blocks = round % 8 ? rand() % 4 : FS_COUNT_BLOCKS;
            int kinds = 1 + rand() % sizeof common;
            for (size_t i = 0; i < 64 * blocks; i++) bytes[i] = common[rand() % kinds];
            if (blocks && rand() % 2) bytes[rand() % (64 * blocks)] = rand() % 2 ? '\r' : rand();
            if (!agrees(backend, bytes, blocks, wanted)) return printf("%s is wrong in round %d\n", backend->name, round);
        }
        puts(backend->name);
    }
    return 0;
}
