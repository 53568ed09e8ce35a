# The library: one set of objects, linked as convpool::convpool (shared) and convpool::static.

# The language level and warnings of every C target in the project.
function(convpool_strict target)
  set_target_properties(${target} PROPERTIES C_STANDARD 23 C_STANDARD_REQUIRED ON C_EXTENSIONS OFF
                        CXX_STANDARD 23 CXX_STANDARD_REQUIRED ON CXX_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF)
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-Wpedantic;-Wshadow;-Wstrict-prototypes;-Wmissing-prototypes;-Wvla;-Wundef;-Wformat=2>"
    $<$<BOOL:${CONVPOOL_WERROR}>:-Werror>)
endfunction()

set(CONVPOOL_ISAS simde)
set(processor ${CMAKE_SYSTEM_PROCESSOR})
set(CONVPOOL_ORIGIN $ORIGIN)
if(APPLE)
  set(CONVPOOL_ORIGIN @loader_path)
  if(CMAKE_OSX_ARCHITECTURES MATCHES ";")
    message(FATAL_ERROR "Build one of CMAKE_OSX_ARCHITECTURES at a time, and join them with lipo")
  elseif(CMAKE_OSX_ARCHITECTURES)
    set(processor ${CMAKE_OSX_ARCHITECTURES})
  endif()
endif()
if(EMSCRIPTEN OR processor MATCHES "^wasm")
  set(CONVPOOL_FLAGS_simde -msimd128)
elseif(processor MATCHES "^(x86_64|AMD64|amd64)$")
  list(APPEND CONVPOOL_ISAS avx2 avx512)
  # Kernels say which tests to hoist. GCC's own copies of a path would add 130 KiB.
  set(CONVPOOL_FLAGS_simde $<$<C_COMPILER_ID:GNU>:-fno-thread-jumps>)
  # GCC clears a view or a job with a string instruction, which takes longer than a small layer.
  set(CONVPOOL_FLAGS_neutral
      "$<$<C_COMPILER_ID:GNU>:-mmemset-strategy=vector_loop:512:noalign$<COMMA>libcall:-1:noalign>"
      "$<$<C_COMPILER_ID:GNU>:-mmemcpy-strategy=vector_loop:512:noalign$<COMMA>libcall:-1:noalign>")
elseif(processor MATCHES "^(aarch64|arm64|ARM64)$")
  list(APPEND CONVPOOL_ISAS neon)
endif()
# With its generic tuning, GCC spills sums although registers are free, and loses 2% on AVX2.
set(avx2 ${CONVPOOL_FLAGS_simde} -mavx2 -mfma -mf16c)
set(CONVPOOL_FLAGS_avx2 ${avx2} $<$<C_COMPILER_ID:GNU>:-mtune=znver3>)
set(CONVPOOL_FLAGS_avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl
                          $<$<C_COMPILER_ID:GNU>:-mtune=icelake-server>)

# The variants of the product on narrow operands, as each vec.h lists them, and their own flags.
set(CONVPOOL_DOTS_simde words)
set(CONVPOOL_DOTS_avx2 words vnni_words vnni_bytes)
set(CONVPOOL_DOTS_avx512 words vnni_words bfloats vnni_bytes)
set(CONVPOOL_DOTS_neon words bfloats dot_bytes matrix_bytes)
set(CONVPOOL_FLAGS_avx2_vnni_words -mavxvnni)
set(CONVPOOL_FLAGS_avx512_vnni_words -mavx512vnni)
set(CONVPOOL_FLAGS_avx2_vnni_bytes -mavxvnni)
set(CONVPOOL_FLAGS_avx512_vnni_bytes -mavx512vnni)
set(CONVPOOL_FLAGS_avx512_bfloats -mavx512bf16)
# Clang can add a feature to the target's own CPU, which on a Mac is later than Armv8.2.
set(arm_feature "$<IF:$<C_COMPILER_ID:GNU>,-march=armv8.2-a,SHELL:-Xclang -target-feature -Xclang >")
set(CONVPOOL_FLAGS_neon_bfloats ${arm_feature}+bf16)
set(CONVPOOL_FLAGS_neon_dot_bytes ${arm_feature}+dotprod)
set(CONVPOOL_FLAGS_neon_matrix_bytes ${arm_feature}+i8mm)

# GCC's first scheduling pass hoists loads until the microtiles spill.
set(CONVPOOL_FLAGS_neon $<$<C_COMPILER_ID:GNU>:-fno-schedule-insns>)

find_path(SIMDE_INCLUDE_DIR simde/x86/sse2.h REQUIRED)

function(convpool_objects target)
  add_library(${target} OBJECT ${ARGN})
  convpool_strict(${target})
  target_include_directories(${target} PRIVATE include src)
  target_compile_definitions(${target} PRIVATE CVP_EXPORTS)
  # Contraction would change which operations round; vectors are read as floats and as halves.
  target_compile_options(${target} PRIVATE -ffp-contract=off -fno-strict-aliasing)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
  set(CONVPOOL_OBJECTS ${CONVPOOL_OBJECTS} $<TARGET_OBJECTS:${target}> PARENT_SCOPE)
endfunction()

file(GLOB_RECURSE neutral_sources CONFIGURE_DEPENDS src/*.c)
list(FILTER neutral_sources EXCLUDE REGEX "/src/pthreadpool/[^/]*$")

# Packed weights carry a hash of the library's sources, so no change to their order can go unmarked.
file(GLOB_RECURSE hashed_sources CONFIGURE_DEPENDS src/*.[ch] src/*.def arch/*.[ch])
add_custom_command(OUTPUT fingerprint.c VERBATIM
  COMMAND ${CMAKE_COMMAND} "-DSOURCES=${hashed_sources}" -P ${PROJECT_SOURCE_DIR}/cmake/fingerprint.cmake
  DEPENDS ${hashed_sources} cmake/fingerprint.cmake)

# Code that runs once for a model is kept small.
file(GLOB cold_sources CONFIGURE_DEPENDS src/frontends/*.c src/graph/*.c src/reference/graph.c)
list(REMOVE_ITEM neutral_sources ${cold_sources})
convpool_objects(convpool_cold ${cold_sources})
target_compile_options(convpool_cold PRIVATE $<$<CONFIG:Release>:-Os>)
convpool_objects(convpool_neutral ${neutral_sources} arch/backends.c fingerprint.c)
target_compile_options(convpool_neutral PRIVATE $<$<CONFIG:Release>:-O2> ${CONVPOOL_FLAGS_neutral})

macro(convpool_kernels target isa)
  convpool_objects(${target} ${ARGN})
  target_include_directories(${target} PRIVATE arch/${isa} arch/kernels)
  if(${isa} STREQUAL simde)
    target_include_directories(${target} SYSTEM PRIVATE ${SIMDE_INCLUDE_DIR})
  endif()
  # Kernels say how to unroll: -O3 only makes them larger, and without -O they are of no use.
  target_compile_options(${target} PRIVATE -O2 ${CONVPOOL_FLAGS_${isa}})
  if(CONVPOOL_SANITIZE AND NOT CONVPOOL_SANITIZE_KERNELS_FULLY)
    target_compile_options(${target} PRIVATE -fno-sanitize=undefined)
  endif()
  # They call no code of the caller's, so nothing unwinds through them.
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-fno-asynchronous-unwind-tables>)
endmacro()

# Each kernel body is compiled once per ISA, against that ISA's vec.h; two of them once per variant.
file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS arch/kernels/*.c)
list(FILTER kernel_sources EXCLUDE REGEX "/(dot|lanewise).c$")
foreach(isa IN LISTS CONVPOOL_ISAS)
  convpool_kernels(convpool_${isa} ${isa} ${kernel_sources})
  foreach(variant IN LISTS CONVPOOL_DOTS_${isa})
    convpool_kernels(convpool_${isa}_${variant} ${isa} arch/kernels/product/dot.c)
    if(variant MATCHES "bytes$")
      target_sources(convpool_${isa}_${variant} PRIVATE arch/kernels/product/lanewise.c)
    endif()
    target_compile_options(convpool_${isa}_${variant} PRIVATE ${CONVPOOL_FLAGS_${isa}_${variant}})
    target_compile_definitions(convpool_${isa}_${variant} PRIVATE VARIANT=${variant} VARIANT_${variant})
  endforeach()
endforeach()

get_property(shares GLOBAL PROPERTY TARGET_SUPPORTS_SHARED_LIBS)
if(shares)
  add_library(convpool SHARED ${CONVPOOL_OBJECTS})
else()
  add_library(convpool INTERFACE)
  target_link_libraries(convpool INTERFACE convpool_static)
endif()
add_library(convpool_static STATIC ${CONVPOOL_OBJECTS})
add_library(convpool::convpool ALIAS convpool)
add_library(convpool::static ALIAS convpool_static)
# Descriptors are public structs, so before 1.0 each minor version is an ABI of its own.
# A wheel holds no links, and needs no version.
if(NOT SKBUILD)
  set_target_properties(convpool PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
endif()
set_target_properties(convpool_static PROPERTIES OUTPUT_NAME convpool EXPORT_NAME static)
foreach(target convpool convpool_static)
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
endforeach()
if(UNIX AND shares)
  target_link_libraries(convpool_static PRIVATE m)
  target_link_libraries(convpool PRIVATE m)
endif()

if(CONVPOOL_PTHREADPOOL OR CONVPOOL_TESTS OR CONVPOOL_BENCHMARKS)
  find_library(PTHREADPOOL_LIBRARY pthreadpool REQUIRED)
  add_library(convpool_pthreadpool STATIC src/pthreadpool/executor.c)
  add_library(convpool::pthreadpool ALIAS convpool_pthreadpool)
  convpool_strict(convpool_pthreadpool)
  set_target_properties(convpool_pthreadpool PROPERTIES POSITION_INDEPENDENT_CODE ON EXPORT_NAME pthreadpool)
  target_include_directories(convpool_pthreadpool PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(convpool_pthreadpool PUBLIC $<BUILD_INTERFACE:${PTHREADPOOL_LIBRARY}>)
endif()
