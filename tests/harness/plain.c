/* With the C library alone. Stray writes still show in the gaps around a buffer. */
#include "harness/system.h"

#include <stdlib.h>

size_t page_size(void) { return 256; }

unsigned char *map_pages(size_t bytes) { return calloc(bytes, 1); }

void unmap_pages(unsigned char *pages, size_t) { free(pages); }

bool protect_pages(unsigned char *, size_t) {
    return true;
} // NOLINT(readability-non-const-parameter)

void call_on_threads(cvp_task task, void *argument, size_t count) {
    while (count-- > 0)
        task(argument, count);
}

void print_on_crash(const char *) {}
