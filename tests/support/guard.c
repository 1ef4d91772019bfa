#define _DEFAULT_SOURCE
#include "guard.h"

#include <sys/mman.h>
#include <unistd.h>

#include "harness.h"

guarded guarded_create(size_t bytes) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t usable = (bytes + page - 1) / page * page;
    unsigned char *pages = mmap(NULL, usable + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0);
    assert_true(pages != MAP_FAILED);
    assert_int_equal(mprotect(pages + page, usable, PROT_READ | PROT_WRITE), 0);
    return (guarded){pages + page, pages + page + usable};
}

void guarded_destroy(guarded memory) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    munmap(memory.begin - page, (size_t)(memory.end - memory.begin) + 2 * page);
}
