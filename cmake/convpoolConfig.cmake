include(${CMAKE_CURRENT_LIST_DIR}/convpoolTargets.cmake)

# Only a user of this target needs pthreadpool. If it is missing, the linker names it.
if(TARGET convpool::pthreadpool)
  find_library(PTHREADPOOL_LIBRARY pthreadpool)
  find_path(PTHREADPOOL_INCLUDE_DIR pthreadpool.h)
  if(PTHREADPOOL_LIBRARY AND PTHREADPOOL_INCLUDE_DIR)
    target_link_libraries(convpool::pthreadpool INTERFACE ${PTHREADPOOL_LIBRARY})
    target_include_directories(convpool::pthreadpool INTERFACE ${PTHREADPOOL_INCLUDE_DIR})
  else()
    target_link_libraries(convpool::pthreadpool INTERFACE pthreadpool)
  endif()
endif()
