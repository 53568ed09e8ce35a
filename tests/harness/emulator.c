/*
 * Criterion runs each test by executing the program again, which would leave qemu behind. With
 * CONVPOOL_TEST_EMULATOR set to qemu's path, this execve goes through it once more.
 */
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int execve(const char *path, char *const argv[], char *const envp[]) {
    const char *emulator = getenv("CONVPOOL_TEST_EMULATOR");
    if (!emulator)
        return (int)syscall(SYS_execve, path, argv, envp);
    const char *emulated[64] = {emulator, "-0", argv[0], path};
    for (int i = 1; argv[i] && i < 60; i++)
        emulated[i + 3] = argv[i];
    return (int)syscall(SYS_execve, emulator, emulated, envp);
}
