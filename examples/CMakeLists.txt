add_executable(demo EXCLUDE_FROM_ALL demo.c)
convpool_strict(demo)
target_link_libraries(demo PRIVATE convpool::convpool m)
