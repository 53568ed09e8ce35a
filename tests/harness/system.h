/* What the harness takes from the system: posix.c, or where that is missing plain.c. */
#ifndef TESTS_SYSTEM_H
#define TESTS_SYSTEM_H

#include <convpool/executor.h>

size_t page_size(void);

/** Whole pages of zeros, if possible between two that cannot be touched; or NULL. */
unsigned char *map_pages(size_t bytes);
void unmap_pages(unsigned char *pages, size_t bytes);
bool protect_pages(unsigned char *pages, size_t bytes);

enum { MOST_WORKERS = 64 };

/** Makes the calls, if possible all at once. */
void call_on_threads(cvp_task task, void *argument, size_t count);

/** Prints what `text` then holds, if the program crashes. */
void print_on_crash(const char *text);

#endif
