/* The GNU C extensions that src/ uses. gcc and clang have them all. */
#ifndef CVP_BASE_COMPILER_H
#define CVP_BASE_COMPILER_H

#include <stddef.h>

#define CVP_INLINE static inline __attribute__((always_inline))
#define CVP_NOINLINE __attribute__((noinline))

/** A function that only failures call, with a printf format as its second parameter. */
#define CVP_COLD_PRINTF __attribute__((cold, format(printf, 2, 3)))

/** Unrolls the next loop, whose trip count is a constant after inlining. */
#ifdef __clang__
#define CVP_UNROLL _Pragma("clang loop unroll(full)")
#else
#define CVP_UNROLL _Pragma("GCC unroll 32")
#endif

/** States an invariant for the optimiser and the static analyser. UBSan checks it. */
#define CVP_ASSUME(condition) ((condition) ? (void)0 : unreachable())

/** Into the second-level cache. The address need not be valid. */
#define CVP_PREFETCH_L2(address) __builtin_prefetch(address, 0, 2)

__extension__ typedef __int128 cvp_int128;

#endif
