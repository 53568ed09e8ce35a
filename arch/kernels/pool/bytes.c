/* The maximum of bytes, a block in one operation. The contract is in src/kernels/pool.h. */
#include "pool.h"

/** `flip` makes the bytes unsigned. */
CVP_INLINE void pool_items(const cvp_pool_job *job, const char *src, char *dst, bundle in,
                           ptrdiff_t dst_step, uint8_t flip) {
    byte_block most[POOL_VECS] = {};
    for (const ptrdiff_t *tap = job->taps, *end = tap + job->tap_count; tap < end; tap++) {
        const char *at = src + *tap;
        OPAQUE(at);
        CVP_UNROLL
        for (int i = 0; i < in.items; i++) {
            byte_block x = {};
            memcpy(&x, item_at(at, in, i), (size_t)in.n);
            most[i] = bytes_max(most[i], x ^ flip);
        }
    }
    CVP_UNROLL
    for (int i = 0; i < in.items; i++, dst += dst_step) {
        const byte_block result = most[i] ^ flip;
        memcpy(dst, &result, (size_t)in.n);
        if (in.n < CVP_BLOCK && job->spare)
            memset(dst + in.n, 0, (size_t)(CVP_BLOCK - in.n));
    }
}

/** A partial block whose neighbours may be read. */
CVP_INLINE void pool_part(const cvp_pool_job *job, const char *src, char *dst, uint8_t flip) {
    const byte_block lanes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    byte_block result;
    pool_items(job, src, (char *)&result, (bundle){0, 1, 1, CVP_BLOCK}, 0, flip);
    result &= (byte_block)(lanes < (uint8_t)job->lanes);
    job->spare ? memcpy(dst, &result, CVP_BLOCK) : memcpy(dst, &result, (size_t)job->lanes);
}

CVP_INLINE void pool_bytes(const cvp_pool_job *job, uint8_t flip) {
    const cvp_pool_loop *inner = &job->loop[INNER];
    const ptrdiff_t step = inner->src_step, dst_step = inner->dst_step;
    const int64_t count = inner->count, whole = job->lanes == CVP_BLOCK ? count : 0;
    run r = {};
    do {
        const char *src = (const char *)job->src + r.src;
        char *dst = (char *)job->dst + r.dst;
        int64_t i = 0;
        /* Repeating some items costs less than running the last ones alone. */
        for (; i < whole && whole >= POOL_VECS; i += POOL_VECS) {
            i = cvp_min(i, whole - POOL_VECS);
            pool_items(job, src + i * step, dst + i * dst_step,
                       (bundle){step, POOL_VECS, 1, CVP_BLOCK}, dst_step, flip);
        }
        for (; i < whole; i++)
            pool_items(job, src + i * step, dst + i * dst_step, (bundle){0, 1, 1, CVP_BLOCK}, 0,
                       flip);
        if (whole)
            continue;
        const int64_t readable = items_within(variant_of(job, CVP_MAXIMUM, CVP_U8), job, inner,
                                              r.src + last_tap(job) + CVP_BLOCK);
        for (; i < readable; i++)
            pool_part(job, src + i * step, dst + i * dst_step, flip);
        for (; i < count; i++)
            pool_items(job, src + i * step, dst + i * dst_step,
                       (bundle){0, 1, 1, job->lanes & (CVP_BLOCK - 1)}, 0, flip);
    } while (next_run(job, INNER, &r));
}

void KERNEL(pool_bytes)(const cvp_pool_job *job) {
    job->src_type == CVP_I8 ? pool_bytes(job, 0x80) : pool_bytes(job, 0);
}
