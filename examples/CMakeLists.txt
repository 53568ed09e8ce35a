add_executable(demo demo.c)
convpool_strict(demo)
target_link_libraries(demo PRIVATE convpool::convpool m)
