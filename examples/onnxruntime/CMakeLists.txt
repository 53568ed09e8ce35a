# libconvpool_onnxruntime.so. It needs only the header: the runtime that loads it supplies the rest.
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_c_api.h
          PATH_SUFFIXES onnxruntime onnxruntime/core/session REQUIRED)
find_package(Threads REQUIRED)

add_library(convpool_onnxruntime MODULE layer.c norm.c operator.c planner.c)
convpool_strict(convpool_onnxruntime)
set_target_properties(convpool_onnxruntime PROPERTIES C_VISIBILITY_PRESET hidden)
target_compile_definitions(convpool_onnxruntime PRIVATE _DEFAULT_SOURCE)
target_compile_options(convpool_onnxruntime PRIVATE -fopenmp-simd -fno-trapping-math)
target_include_directories(convpool_onnxruntime SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
target_link_libraries(convpool_onnxruntime PRIVATE convpool::static Threads::Threads m)
target_link_options(convpool_onnxruntime PRIVATE LINKER:--exclude-libs,ALL)
