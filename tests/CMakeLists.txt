find_library(CRITERION_LIBRARY criterion REQUIRED)

# convpool_test(NAME SOURCE...): a Criterion program, test_NAME, that ctest runs as NAME.
function(convpool_test name)
  add_executable(test_${name} ${ARGN})
  convpool_strict(test_${name})
  target_link_libraries(test_${name} PRIVATE convpool::static ${CRITERION_LIBRARY} m)
  add_test(NAME ${name} COMMAND test_${name})
endfunction()
