/* How calls report failure. */
#ifndef CONVPOOL_STATUS_H
#define CONVPOOL_STATUS_H

#ifdef __cplusplus
extern "C" {
#endif

#if !defined(_WIN32)
#define CVP_API __attribute__((visibility("default")))
#elif defined(CVP_EXPORTS)
#define CVP_API __declspec(dllexport)
#else
#define CVP_API
#endif

typedef enum cvp_status {
    CVP_OK = 0,
    /** The request is wrong, or past a limit in tensor.h. */
    CVP_INVALID_ARGUMENT = 1,
    /** The request is valid, but this library, CPU or forced algorithm does not compute it. */
    CVP_UNSUPPORTED = 2,
    CVP_OUT_OF_MEMORY = 3,
    /** Packed weights come from another build of the library, or are damaged. Pack them again. */
    CVP_STALE_WEIGHTS = 4
} cvp_status;

/**
 * The reason for a failure; it names the argument. Every function that takes a `cvp_error *`
 * accepts NULL, and writes nothing but the error when it fails.
 */
typedef struct cvp_error {
    char message[256];
} cvp_error;

#ifdef __cplusplus
}
#endif

#endif
