# convpool_harness(NAME SYSTEM): the library that tests are written on, with posix.c or plain.c.
function(convpool_harness name system)
  set(sources ${system} buffer.c compare.c data.c executor.c failure.c fixture.c growth.c job.c layers.c
              network.c random.c trial.c)
  list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/tests/harness/)
  add_library(${name} STATIC ${sources})
  convpool_strict(${name})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/src)
  target_compile_definitions(${name} PUBLIC _DEFAULT_SOURCE)
  target_link_libraries(${name} PUBLIC convpool::static)
endfunction()
