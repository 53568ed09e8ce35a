find_library(CRITERION_LIBRARY criterion REQUIRED)
find_package(Threads REQUIRED)

option(CONVPOOL_EMULATE_AVX512 "Run the AVX-512 back end on AVX2, lane by lane" OFF)
if(CONVPOOL_EMULATE_AVX512)
  list(TRANSFORM CONVPOOL_DOTS_avx512 PREPEND convpool_avx512_ OUTPUT_VARIABLE variants)
  foreach(target convpool_avx512 ${variants})
    target_include_directories(${target} PRIVATE avx512)
    target_compile_options(${target} PRIVATE -O1 -mno-avx512f -Wno-psabi -Wno-pass-failed)
  endforeach()
  foreach(variant IN LISTS CONVPOOL_DOTS_avx2)
    target_compile_options(convpool_avx2_${variant} PRIVATE
                           -mno-avxvnni -include ${CMAKE_CURRENT_SOURCE_DIR}/avx512/avx_vnni.h)
  endforeach()
endif()

include(harness/harness.cmake)
convpool_harness(harness posix.c)
target_link_libraries(harness PUBLIC Threads::Threads)
string(JOIN " " replay ${CMAKE_CROSSCOMPILING_EMULATOR} ${CMAKE_CURRENT_BINARY_DIR}/replay)
target_compile_definitions(harness PRIVATE REPLAY="${replay}")

add_library(criterion_glue OBJECT harness/emulator.c harness/report_to_criterion.c)
convpool_strict(criterion_glue)
target_link_libraries(criterion_glue PUBLIC harness ${CRITERION_LIBRARY})

# convpool_test(NAME SOURCE...): a Criterion program, test_NAME, that ctest runs as NAME.
function(convpool_test name)
  add_executable(test_${name} ${ARGN})
  convpool_strict(test_${name})
  target_link_libraries(test_${name} PRIVATE criterion_glue)
  add_test(NAME ${name} COMMAND test_${name})
endfunction()

# A program on the harness alone.
function(convpool_test_tool name)
  add_executable(${name} tools/${name}.c harness/report_by_abort.c)
  convpool_strict(${name})
  target_link_libraries(${name} PRIVATE harness)
endfunction()

file(GLOB sources CONFIGURE_DEPENDS api/*.c operators/*.c)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  convpool_test(${name} ${source})
endforeach()
target_link_libraries(test_running PRIVATE convpool::pthreadpool)
if(CONVPOOL_SANITIZE)
  target_compile_definitions(test_running PRIVATE SANITIZED)
endif()
target_link_options(test_allocation PRIVATE
                    LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc,--wrap=free)

if(CMAKE_CROSSCOMPILING)
  # qemu keeps a record for every page of a mapping.
  set_property(TEST large PROPERTY DISABLED ON)
  # A CPU that has dot products, but no matrix instructions.
  string(REGEX REPLACE "QEMU_CPU=[^;]*" QEMU_CPU=neoverse-n1 emulator "${CMAKE_CROSSCOMPILING_EMULATOR}")
  add_test(NAME integers_by_dot_product COMMAND ${emulator} $<TARGET_FILE:test_integers>)
endif()

file(GLOB sources CONFIGURE_DEPENDS kernels/*.c)
convpool_test(kernels ${sources})

file(GLOB sources CONFIGURE_DEPENDS graph/*.c)
convpool_test(graph ${sources})

convpool_test_tool(shared_plan)
add_test(NAME shared_plan COMMAND shared_plan)

convpool_test_tool(replay)
add_test(NAME replay COMMAND replay conv size=9x11 in=3 out=8 kernel=3 isa=simde)

if(CONVPOOL_SANITIZE MATCHES address AND CMAKE_C_COMPILER_ID STREQUAL Clang)
  convpool_test_tool(fuzz)
  target_compile_options(fuzz PRIVATE -fsanitize=fuzzer)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
  add_test(NAME fuzz COMMAND fuzz -seed=1 -runs=1000 -len_control=0 -max_len=15)
endif()

if(NOT CMAKE_CROSSCOMPILING AND NOT CONVPOOL_SANITIZE)
  add_test(NAME binary COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/binary.sh $<TARGET_FILE:convpool>
                               ${PROJECT_SOURCE_DIR}/include)
endif()

convpool_test(frontends frontends/expect.c frontends/mindspore.c frontends/onnx.c
              frontends/tensorflow.c)

add_executable(parity_emulated EXCLUDE_FROM_ALL parity/emulated.c)
convpool_strict(parity_emulated)
target_link_libraries(parity_emulated PRIVATE convpool::static)

if(CONVPOOL_PYTHON)
  # The system's Python is the one that has the package python3-numpy.
  find_program(NUMPY_PYTHON python3 HINTS /usr/bin REQUIRED)
  add_test(NAME python COMMAND ${NUMPY_PYTHON} -m unittest discover -s ${CMAKE_CURRENT_SOURCE_DIR}/python)
  set_property(TEST python PROPERTY ENVIRONMENT PYTHONPATH=${PROJECT_SOURCE_DIR}/python
                                                CONVPOOL_LIBRARY=$<TARGET_FILE:convpool>
                                                CONVPOOL_PYTHON_LIBRARY=$<TARGET_FILE:convpool_python>)
endif()
