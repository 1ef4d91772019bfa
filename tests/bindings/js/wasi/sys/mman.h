/* What tests/support/scratch.c needs of <sys/mman.h>. WebAssembly cannot protect a page, so the
 * guards are filled with NaN, which spoils what is computed from them, and checked when freed. */
#ifndef TOKPICK_TESTS_WASI_MMAN_H
#define TOKPICK_TESTS_WASI_MMAN_H

#include <stdlib.h>
#include <unistd.h>

#include "cmocka.h"

enum { PROT_NONE, PROT_READ, PROT_WRITE, MAP_PRIVATE, MAP_ANON, GUARD_BYTE = 0xff };
#define MAP_FAILED NULL

static inline void *mmap(void *address, size_t bytes, int access, int flags, int file, int offset) {
    (void)address, (void)access, (void)flags, (void)file, (void)offset;
    void *pages = aligned_alloc((size_t)sysconf(_SC_PAGESIZE), bytes);
    return pages ? memset(pages, GUARD_BYTE, bytes) : MAP_FAILED;
}

static inline int mprotect(void *usable, size_t bytes, int access) {
    (void)access;
    memset(usable, 0, bytes);
    return 0;
}

static inline int munmap(unsigned char *pages, size_t bytes) {
    for (size_t i = 0; i < (size_t)sysconf(_SC_PAGESIZE); i++)
        assert_true(pages[i] == GUARD_BYTE && pages[bytes - 1 - i] == GUARD_BYTE);
    free(pages);
    return 0;
}

#endif
