#include "harness/buffer.h"

#include "harness/failure.h"
#include "harness/system.h"

#include <string.h>

enum { GAP_BYTE = 0xff };

static size_t gap_before(const buffer *b) { return (size_t)((unsigned char *)b->data - b->pages); }
static size_t gap_after(const buffer *b) { return b->page_bytes - gap_before(b) - b->bytes; }

buffer buffer_reserve(size_t bytes, int64_t placement, size_t element_bytes) {
    const size_t page = page_size();
    const size_t skew = placement == SKEWED ? element_bytes : 0;
    const size_t inner = (bytes + skew) / page * page + page;
    unsigned char *pages = map_pages(inner);
    require(pages, "cannot map %zu bytes", bytes);
    unsigned char *data = pages + (placement == AT_END ? inner - bytes : skew);
    const buffer b = {data, bytes, pages, inner};
    memset(b.pages, GAP_BYTE, gap_before(&b));
    memset(data + bytes, GAP_BYTE, gap_after(&b));
    return b;
}

buffer buffer_open(size_t bytes, int64_t placement, size_t element_bytes, uint16_t pattern) {
    const buffer b = buffer_reserve(bytes, placement, element_bytes);
    buffer_fill(&b, pattern);
    return b;
}

void buffer_fill(const buffer *b, uint16_t pattern) {
    unsigned char *data = b->data;
    memcpy(data, &pattern, b->bytes < 2 ? b->bytes : 2);
    for (size_t done = 2; done < b->bytes; done *= 2)
        memcpy(data + done, data, done < b->bytes - done ? done : b->bytes - done);
}

bool buffer_holds(const buffer *b, uint16_t pattern) {
    return memcmp(b->data, &pattern, 2) == 0 &&
           memcmp(b->data, (char *)b->data + 2, b->bytes - 2) == 0;
}

void buffer_make_read_only(const buffer *b) {
    require(!b->pages || protect_pages(b->pages, b->page_bytes), "mprotect failed");
}

static bool intact(const unsigned char *gap, size_t bytes) {
    return bytes == 0 || (*gap == GAP_BYTE && memcmp(gap, gap + 1, bytes - 1) == 0);
}

void buffer_close(const buffer *b) {
    if (!b->pages)
        return;
    require(intact(b->pages, gap_before(b)), "wrote before a buffer of %zu bytes", b->bytes);
    require(intact((unsigned char *)b->data + b->bytes, gap_after(b)),
            "wrote past a buffer of %zu bytes", b->bytes);
    unmap_pages(b->pages, b->page_bytes);
}
