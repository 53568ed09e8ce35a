# What `pip install` builds besides the library. No Python package has ONNX Runtime's headers.
set(CONVPOOL_PYTHON ON)

# scripts/onnxruntime leaves them in the last of these.
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_ep_c_api.h PATH_SUFFIXES onnxruntime onnxruntime/core/session
          HINTS $ENV{CONDA_PREFIX}/include $ENV{HOME}/.cache/convpool/peers/include)
if(NOT ONNXRUNTIME_INCLUDE_DIR)
  set(source https://raw.githubusercontent.com/microsoft/onnxruntime/v1.24.2/include/onnxruntime/core/session)
  set(folder ${PROJECT_BINARY_DIR}/onnxruntime)
  set(headers onnxruntime_c_api.h onnxruntime_ep_c_api.h)
  set(hashes 9ed0d7054a4e74249467365b25b415d36f51a44a6349e2a994a1812e4723d1e2
             e94ac3490697bdb107844fa9d403952ee7136134132a057eae5c1207b57ce352)
  set(ONNXRUNTIME_INCLUDE_DIR ${folder})
  foreach(header hash IN ZIP_LISTS headers hashes)
    file(DOWNLOAD ${source}/${header} ${folder}/${header} TLS_VERIFY ON TIMEOUT 60 STATUS ignored)
    file(SHA256 ${folder}/${header} found)
    if(NOT found STREQUAL hash)
      set(ONNXRUNTIME_INCLUDE_DIR "")
    endif()
  endforeach()
endif()

if(ONNXRUNTIME_INCLUDE_DIR)
  set(CONVPOOL_ONNXRUNTIME ON)
  set(CONVPOOL_WHEEL_PROVIDER convpool_onnxruntime)
else()
  message(WARNING "ONNX Runtime's headers are missing, so convpool.onnxruntime will not work")
endif()
