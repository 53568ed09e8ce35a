# time_layer, the program behind scripts/compare. The peers come from CMAKE_PREFIX_PATH.
find_path(ONEDNN_INCLUDE_DIR oneapi/dnnl/dnnl.h REQUIRED)
find_library(ONEDNN_LIBRARY dnnl REQUIRED)
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_c_api.h
          PATH_SUFFIXES onnxruntime onnxruntime/core/session REQUIRED)
find_library(ONNXRUNTIME_LIBRARY onnxruntime REQUIRED)

add_executable(time_layer main.c layer.c ours.c race.c simulate.c threads.c
               ../peers/onednn.c ../peers/onnxruntime.c ../support/support.c)
convpool_strict(time_layer)
target_compile_definitions(time_layer PRIVATE _GNU_SOURCE)
target_include_directories(time_layer PRIVATE .. ../../src)
target_link_options(time_layer PRIVATE LINKER:--wrap=cvp_share_tasks)
target_include_directories(time_layer SYSTEM PRIVATE
                           ${ONEDNN_INCLUDE_DIR} ${ONNXRUNTIME_INCLUDE_DIR})
target_link_libraries(time_layer PRIVATE convpool::static convpool::pthreadpool
                      ${ONEDNN_LIBRARY} ${ONNXRUNTIME_LIBRARY} m)

# The planner under other costs, for scripts/fit-costs.
add_library(cost_model MODULE ../fit/cost_model.c)
convpool_strict(cost_model)
target_include_directories(cost_model PRIVATE ../../src)
target_link_libraries(cost_model PRIVATE convpool::static)
