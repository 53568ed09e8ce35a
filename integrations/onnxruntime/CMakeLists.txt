# libconvpool_onnxruntime. It needs only the header: the runtime that loads it supplies the rest.
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_ep_c_api.h
          PATH_SUFFIXES onnxruntime onnxruntime/core/session REQUIRED)
find_package(Threads REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(convpool_onnxruntime MODULE ${sources} ${PROJECT_SOURCE_DIR}/src/base/heap.c)
convpool_strict(convpool_onnxruntime)
set_target_properties(convpool_onnxruntime PROPERTIES C_VISIBILITY_PRESET hidden
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} PREFIX lib INSTALL_RPATH ${CONVPOOL_ORIGIN})
target_compile_definitions(convpool_onnxruntime PRIVATE CVP_EXPORTS _DEFAULT_SOURCE VERSION="${PROJECT_VERSION}")
target_include_directories(convpool_onnxruntime PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(convpool_onnxruntime SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
target_link_libraries(convpool_onnxruntime PRIVATE convpool::convpool Threads::Threads m)
