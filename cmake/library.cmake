# The library: one set of objects, linked as convpool::convpool (shared) and convpool::static.

# The language level and warnings of every C target in the project.
function(convpool_strict target)
  set_target_properties(${target} PROPERTIES C_STANDARD 11 C_STANDARD_REQUIRED ON C_EXTENSIONS OFF)
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-Wpedantic;-Wshadow;-Wstrict-prototypes;-Wmissing-prototypes;-Wvla;-Wundef;-Wformat=2>"
    $<$<BOOL:${CONVPOOL_WERROR}>:-Werror>)
endfunction()

set(CONVPOOL_ISAS simde)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  list(APPEND CONVPOOL_ISAS avx2 avx512)
  # GCC clears a view or a job with a string instruction, which takes longer than a small layer.
  set(CONVPOOL_FLAGS_neutral
      "$<$<C_COMPILER_ID:GNU>:-mmemset-strategy=vector_loop:512:noalign$<COMMA>libcall:-1:noalign>"
      "$<$<C_COMPILER_ID:GNU>:-mmemcpy-strategy=vector_loop:512:noalign$<COMMA>libcall:-1:noalign>")
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  list(APPEND CONVPOOL_ISAS neon)
endif()
set(CONVPOOL_FLAGS_avx2 -mavx2 -mfma -mf16c)
set(CONVPOOL_FLAGS_avx512 ${CONVPOOL_FLAGS_avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)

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
set(CONVPOOL_FLAGS_neon_bfloats -march=armv8.2-a+bf16)
set(CONVPOOL_FLAGS_neon_dot_bytes -march=armv8.2-a+dotprod)
set(CONVPOOL_FLAGS_neon_matrix_bytes -march=armv8.2-a+i8mm)

# GCC's first scheduling pass hoists loads until the microtiles spill.
set(CONVPOOL_FLAGS_neon $<$<C_COMPILER_ID:GNU>:-fno-schedule-insns>)

find_path(SIMDE_INCLUDE_DIR simde/x86/sse2.h REQUIRED)

function(convpool_objects target)
  add_library(${target} OBJECT ${ARGN})
  convpool_strict(${target})
  target_include_directories(${target} PRIVATE include src)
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
endmacro()

# Each kernel body is compiled once per ISA, against that ISA's vec.h; dot.c once per variant.
file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS arch/kernels/*.c)
list(FILTER kernel_sources EXCLUDE REGEX "/dot.c$")
foreach(isa IN LISTS CONVPOOL_ISAS)
  convpool_kernels(convpool_${isa} ${isa} ${kernel_sources})
  foreach(variant IN LISTS CONVPOOL_DOTS_${isa})
    convpool_kernels(convpool_${isa}_${variant} ${isa} arch/kernels/product/dot.c)
    target_compile_options(convpool_${isa}_${variant} PRIVATE ${CONVPOOL_FLAGS_${isa}_${variant}})
    target_compile_definitions(convpool_${isa}_${variant} PRIVATE VARIANT=${variant} VARIANT_${variant})
  endforeach()
endforeach()

add_library(convpool SHARED ${CONVPOOL_OBJECTS})
add_library(convpool_static STATIC ${CONVPOOL_OBJECTS})
add_library(convpool::convpool ALIAS convpool)
add_library(convpool::static ALIAS convpool_static)
# Descriptors are public structs, so before 1.0 each minor version is an ABI of its own.
set_target_properties(convpool PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
set_target_properties(convpool_static PROPERTIES OUTPUT_NAME convpool EXPORT_NAME static)
foreach(target convpool convpool_static)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${target} PRIVATE m)
endforeach()

if(CONVPOOL_PTHREADPOOL OR CONVPOOL_TESTS OR CONVPOOL_BENCHMARKS)
  find_library(PTHREADPOOL_LIBRARY pthreadpool REQUIRED)
  add_library(convpool_pthreadpool STATIC src/pthreadpool/executor.c)
  add_library(convpool::pthreadpool ALIAS convpool_pthreadpool)
  convpool_strict(convpool_pthreadpool)
  set_target_properties(convpool_pthreadpool PROPERTIES POSITION_INDEPENDENT_CODE ON EXPORT_NAME pthreadpool)
  target_include_directories(convpool_pthreadpool PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(convpool_pthreadpool PUBLIC ${PTHREADPOOL_LIBRARY})
endif()
