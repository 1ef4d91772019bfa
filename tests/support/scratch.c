/* Memory that lasts until the end of a test. */
#define _DEFAULT_SOURCE
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "harness.h"

static struct block {
    void *memory;
    size_t mapped_bytes; /* 0 if it is from the heap */
} blocks[4096];
static size_t block_count;

static void *keep(void *memory, size_t mapped_bytes) {
    assert_in_range(block_count, 0, COUNT(blocks) - 1);
    blocks[block_count++] = (struct block){memory, mapped_bytes};
    return memory;
}

void *scratch(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size);
    assert_non_null(memory);
    return keep(memory, 0);
}

guarded guarded_scratch(size_t bytes) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t usable = (bytes + page - 1) / page * page;
    unsigned char *pages = mmap(NULL, usable + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0);
    assert_true(pages != MAP_FAILED);
    keep(pages, usable + 2 * page);
    assert_int_equal(mprotect(pages + page, usable, PROT_READ | PROT_WRITE), 0);
    return (guarded){pages + page, pages + page + usable};
}

void release_scratch(void) {
    while (block_count > 0) {
        struct block last = blocks[--block_count];
        if (last.mapped_bytes)
            munmap(last.memory, last.mapped_bytes);
        else
            free(last.memory);
    }
}
