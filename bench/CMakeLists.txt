# The program behind scripts/bench.
enable_language(CXX)
find_package(benchmark REQUIRED)

add_executable(benchmarks suite/harness.cpp suite/main.c suite/microkernels.c suite/operators.c
               suite/roof.c support/support.c)
target_link_libraries(benchmarks PRIVATE convpool::static benchmark::benchmark m)
set(targets benchmarks)

# Like a kernel, the loops that measure an ISA's limits are compiled once for each.
foreach(isa IN LISTS CONVPOOL_ISAS)
  add_library(roof_${isa} OBJECT suite/roof_loops.c)
  target_include_directories(roof_${isa} PRIVATE $<TARGET_PROPERTY:convpool_${isa},INCLUDE_DIRECTORIES>)
  target_compile_options(roof_${isa} PRIVATE ${CONVPOOL_FLAGS_${isa}})
  target_link_libraries(benchmarks PRIVATE roof_${isa})
  list(APPEND targets roof_${isa})
endforeach()

foreach(target IN LISTS targets)
  convpool_strict(${target})
  target_compile_definitions(${target} PRIVATE _POSIX_C_SOURCE=200809L)
  target_include_directories(${target} PRIVATE . ../src)
endforeach()
