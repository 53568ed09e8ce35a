# Cross-compiles for 64-bit Arm, with the test libraries that scripts/lib/setup.sh unpacks.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
find_program(CMAKE_C_COMPILER aarch64-conda-linux-gnu-gcc REQUIRED)
# The headers of SIMDe and the test libraries, which suit any CPU.
set(CMAKE_C_FLAGS_INIT "-idirafter /usr/include")

cmake_path(SET sysroot NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../build/aarch64-sysroot)
set(CMAKE_LIBRARY_PATH ${sysroot}/usr/lib/aarch64-linux-gnu)
set(CMAKE_EXE_LINKER_FLAGS_INIT -Wl,--allow-shlib-undefined)

# qemu takes its settings from the environment, so that they reach Criterion's child processes.
find_program(QEMU qemu-aarch64 REQUIRED)
set(CMAKE_CROSSCOMPILING_EMULATOR
    env QEMU_CPU=max,sve=off,pauth=off QEMU_LD_PREFIX=${sysroot} CONVPOOL_TEST_EMULATOR=${QEMU} ${QEMU})
