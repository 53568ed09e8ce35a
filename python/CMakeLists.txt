# The C side of the package's layers. OpenMP lets them share PyTorch's threads.
find_package(OpenMP REQUIRED COMPONENTS C)
add_library(convpool_python MODULE layers.c)
convpool_strict(convpool_python)
set_target_properties(convpool_python PROPERTIES C_VISIBILITY_PRESET hidden PREFIX lib
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} INSTALL_RPATH ${CONVPOOL_ORIGIN})
target_compile_definitions(convpool_python PRIVATE CVP_EXPORTS)
target_link_libraries(convpool_python PRIVATE convpool::convpool OpenMP::OpenMP_C)
