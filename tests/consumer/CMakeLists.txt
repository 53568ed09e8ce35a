# Somebody else's project. It takes convpool from a git URL, a folder or an installed package.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES C)

if(FROM_GIT)
  include(FetchContent)
  FetchContent_Declare(convpool GIT_REPOSITORY ${FROM_GIT} GIT_TAG ${TAG})
  FetchContent_MakeAvailable(convpool)
elseif(FROM_FOLDER)
  add_subdirectory(${FROM_FOLDER} convpool)
else()
  find_package(convpool 0.1 REQUIRED)
endif()

add_executable(with_shared main.c)
target_link_libraries(with_shared PRIVATE convpool::convpool)
add_executable(with_static main.c)
target_link_libraries(with_static PRIVATE convpool::static)
