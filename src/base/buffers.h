/* Checks on the buffers that a caller hands to a run. */
#ifndef CVP_BASE_BUFFERS_H
#define CVP_BASE_BUFFERS_H

#include <convpool/status.h>

#include <stddef.h>

typedef struct cvp_buffer {
    const char *name;
    const void *data;
    /** What the call touches; with 0 the buffer is not checked. */
    size_t needed;
    /** What the caller says it has; 0 if unsaid. */
    size_t given;
    /** A power of two. */
    size_t alignment;
    bool written;
    /** Whether it may be the very same buffer as the first in the list. */
    bool may_be_first;
} cvp_buffer;

/** Refuses a buffer that is NULL, misaligned, too small, or overlaps one that is written. */
cvp_status cvp_check_buffers(const cvp_buffer *buffers, int count, cvp_error *error);

#endif
