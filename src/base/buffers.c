#include "base/buffers.h"

#include "base/error.h"

static bool overlap(const cvp_buffer *a, const cvp_buffer *b) {
    const uintptr_t a_start = (uintptr_t)a->data, b_start = (uintptr_t)b->data;
    return a_start < b_start ? b_start - a_start < a->needed : a_start - b_start < b->needed;
}

cvp_status cvp_check_buffers(const cvp_buffer *buffers, int count, cvp_error *error) {
    for (const cvp_buffer *b = buffers; b < buffers + count; b++) {
        if (b->needed == 0)
            continue;
        if (!b->data)
            return CVP_INVALID(error, "%s is NULL", b->name);
        if ((uintptr_t)b->data & (b->alignment - 1))
            return CVP_INVALID(error, "%s is not aligned to %zu bytes", b->name, b->alignment);
        if (b->given && b->given < b->needed)
            return CVP_INVALID(error, "%s_bytes is %zu; must be at least %zu", b->name, b->given,
                               b->needed);
        for (const cvp_buffer *other = buffers; other < b; other++) {
            if (!(b->written || other->written) || !other->needed || !overlap(b, other))
                continue;
            if (!(other == buffers && b->may_be_first && b->data == other->data))
                return CVP_INVALID(error, "%s overlaps %s", b->name, other->name);
        }
    }
    return CVP_OK;
}
