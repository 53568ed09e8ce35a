/* Memory between two inaccessible pages. */
#ifndef TESTS_BUFFER_H
#define TESTS_BUFFER_H

#include <stddef.h>
#include <stdint.h>

/** Which guard page the data touches. SKEWED data starts one element past the first. */
enum { AT_END, AT_START, SKEWED };

/** Both are NaN in both types, however they are repeated. */
enum { STRAY_INPUT = 0xffff, UNWRITTEN = 0x7fa5 };

typedef struct buffer {
    void *data;
    size_t bytes;
    unsigned char *pages;
    size_t page_bytes;
} buffer;

/** Zeros that take no memory until they are written. */
buffer buffer_reserve(size_t bytes, int64_t placement, size_t element_bytes);

/** Filled with a 16-bit pattern. */
buffer buffer_open(size_t bytes, int64_t placement, size_t element_bytes, uint16_t pattern);

void buffer_fill(const buffer *b, uint16_t pattern);
bool buffer_holds(const buffer *b, uint16_t pattern);
void buffer_make_read_only(const buffer *b);

/** Fails if the gap between the data and a guard page was written. Accepts a zeroed buffer. */
void buffer_close(const buffer *b);

#endif
