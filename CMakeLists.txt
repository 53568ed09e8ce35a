cmake_minimum_required(VERSION 3.22)
project(convpool VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "CPU convolution and pooling kernels for inference engines")

option(CONVPOOL_PTHREADPOOL "Build convpool::pthreadpool, a ready executor" OFF)
option(CONVPOOL_TESTS "Build the tests (needs Criterion and pthreadpool)" OFF)
option(CONVPOOL_BENCHMARKS "Build the benchmarks (needs Google Benchmark and C++)" OFF)
option(CONVPOOL_COMPARE "Build the comparison (needs oneDNN, ONNX Runtime and CONVPOOL_PTHREADPOOL)" OFF)
option(CONVPOOL_EXAMPLES "Build the examples" OFF)
option(CONVPOOL_WERROR "Treat warnings as errors" OFF)
option(CONVPOOL_INSTALL "Add the install rules" ${PROJECT_IS_TOP_LEVEL})
set(CONVPOOL_SANITIZE "" CACHE STRING "Sanitizers for every target, as -fsanitize= takes them")

# A parent project with no build type would otherwise get unoptimised kernels.
add_compile_options("$<$<STREQUAL:$<CONFIG>,>:-O3;-DNDEBUG>")

if(CONVPOOL_SANITIZE)
  add_compile_options(-fsanitize=${CONVPOOL_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${CONVPOOL_SANITIZE})
endif()

include(cmake/library.cmake)
if(CONVPOOL_INSTALL)
  include(cmake/install.cmake)
endif()

if(CONVPOOL_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(CONVPOOL_BENCHMARKS)
  add_subdirectory(bench)
endif()
if(CONVPOOL_COMPARE)
  add_subdirectory(bench/compare)
endif()
if(CONVPOOL_EXAMPLES)
  add_subdirectory(examples)
endif()
