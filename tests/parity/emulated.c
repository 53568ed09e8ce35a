/* Computes the problems that emulator.py writes to standard input, for an ISA that Python lacks. */
#include <convpool/convpool.h>

#include <stdio.h>
#include <stdlib.h>

/* A request is the byte count of each part, then the content of all but DST. */
enum { CONV, POOL, SRC, WEIGHTS, BIAS, RESIDUAL, SCALES, ZERO_POINTS, DST, PARTS };

static void require(bool condition, const char *message) {
    if (condition)
        return;
    (void)fprintf(stderr, "emulated: %s\n", message);
    exit(EXIT_FAILURE);
}

int main(void) {
    uint64_t bytes[PARTS];
    while (fread(bytes, sizeof bytes, 1, stdin) == 1) {
        require(bytes[CONV] == sizeof(cvp_conv_desc) || bytes[POOL] == sizeof(cvp_pool_desc),
                "the descriptor has the wrong size");
        void *part[PARTS] = {};
        for (int i = 0; i < PARTS; i++) {
            if (bytes[i] == 0)
                continue;
            part[i] = malloc(bytes[i]);
            require(part[i] != nullptr, "out of memory");
            require(i == DST || fread(part[i], bytes[i], 1, stdin) == 1, "the request is cut off");
        }

        cvp_conv_desc *conv = part[CONV];
        if (conv) {
            conv->weight_scales = part[SCALES];
            conv->weight_zero_points = part[ZERO_POINTS];
        }
        cvp_error error;
        const cvp_status status =
            part[CONV] ? cvp_conv_compute(part[CONV], part[SRC], part[WEIGHTS], part[BIAS],
                                          part[RESIDUAL], part[DST], nullptr, &error)
                       : cvp_pool_compute(part[POOL], part[SRC], part[DST], nullptr, &error);
        require(status == CVP_OK, error.message);
        require(part[DST] && fwrite(part[DST], bytes[DST], 1, stdout) == 1 && fflush(stdout) == 0,
                "cannot write the result");
        for (int i = 0; i < PARTS; i++)
            free(part[i]);
    }
    return EXIT_SUCCESS;
}
