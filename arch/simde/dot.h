/* The portable product on int16. arch/kernels/product/narrow_microtile.h has the contract. */
#define DOT_WORDS
#define OPERANDS CVP_I16
#define MICROTILE_ROWS GEMM_ROWS
#define DOT_CYCLES 0.5
enum { DOT_UNITS = 1 };
typedef vec_unsigned accumulator;

CVP_INLINE accumulator dot_lanes(accumulator sum, vec x, vec w) {
    return sum + (accumulator)simde_mm_madd_epi16((simde__m128i)x, (simde__m128i)w);
}
