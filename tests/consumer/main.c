/* Convolves and pools through the public API alone. It is valid C and C++. */
#include <convpool/convpool.h>

#include <stdio.h>

int main(void) {
    const float signal[] = {1, 2, 4, 8, 16};
    const float weights[] = {-1, 1};
    float differences[4];
    float means[2];

    cvp_conv_desc conv = cvp_conv_defaults(1);
    conv.in_channels = conv.out_channels = 1;
    conv.size[0] = 5;
    conv.window.kernel[0] = 2;

    cvp_pool_desc pool = cvp_pool_defaults(1, CVP_POOL_AVERAGE);
    pool.channels = 1;
    pool.size[0] = 4;
    pool.window.kernel[0] = pool.window.stride[0] = 2;

    cvp_error error;
    if (cvp_conv_compute(&conv, signal, weights, NULL, NULL, differences, NULL, &error) != CVP_OK ||
        cvp_pool_compute(&pool, differences, means, NULL, &error) != CVP_OK) {
        puts(error.message);
        return 1;
    }
    printf("%g %g\n", means[0], means[1]);
    return 0;
}
