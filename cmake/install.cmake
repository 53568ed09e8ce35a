# Installation, the files for find_package and pkg-config, and CPack's packages.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(targets convpool convpool_static)
file(GLOB headers include/convpool/*.h)
if(TARGET convpool_pthreadpool)
  list(APPEND targets convpool_pthreadpool)
else()
  list(FILTER headers EXCLUDE REGEX "/pthreadpool\\.h$")
endif()
# Source that was written for an earlier minor version still compiles.
write_basic_package_version_file(convpoolConfigVersion.cmake COMPATIBILITY SameMajorVersion)

# convpool_install(NAME LIBDIR [OPTION...]): everything but the licence.
function(convpool_install name libdir)
  install(TARGETS ${targets} EXPORT ${name} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}
          LIBRARY DESTINATION ${libdir} ${ARGN} ARCHIVE DESTINATION ${libdir} ${ARGN} RUNTIME ${ARGN})
  if(TARGET convpool_onnxruntime)
    install(TARGETS convpool_onnxruntime LIBRARY DESTINATION ${libdir} ${ARGN})
  endif()
  install(FILES ${headers} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/convpool ${ARGN})
  install(EXPORT ${name} NAMESPACE convpool:: FILE convpoolTargets.cmake
          DESTINATION ${libdir}/cmake/convpool ${ARGN})
  install(FILES cmake/convpoolConfig.cmake ${PROJECT_BINARY_DIR}/convpoolConfigVersion.cmake
          DESTINATION ${libdir}/cmake/convpool ${ARGN})

  # The path is relative to the .pc file, so that the tarball works wherever it is unpacked.
  cmake_path(ABSOLUTE_PATH libdir BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE full_libdir)
  file(RELATIVE_PATH pc_to_include ${full_libdir}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(cmake/convpool.pc.in ${name}-pkgconfig/convpool.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}-pkgconfig/convpool.pc DESTINATION ${libdir}/pkgconfig ${ARGN})
endfunction()

convpool_install(convpool ${CMAKE_INSTALL_LIBDIR})
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})

if(PROJECT_IS_TOP_LEVEL)
  # The .deb is a component of its own, with Debian's paths.
  set(only_deb COMPONENT deb EXCLUDE_FROM_ALL)
  convpool_install(deb lib/${CMAKE_LIBRARY_ARCHITECTURE} ${only_deb})
  install(FILES LICENSE DESTINATION share/doc/convpool RENAME copyright ${only_deb})
  set(CPACK_PROJECT_CONFIG_FILE ${PROJECT_SOURCE_DIR}/cmake/cpack.cmake)
  set(CPACK_GENERATOR DEB TGZ)
  set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
  set(CPACK_PACKAGE_CONTACT "The convpool authors")
  set(CPACK_PACKAGE_DESCRIPTION "Shared and static libraries, headers, CMake and pkg-config files.")
  set(CPACK_SYSTEM_NAME ${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  include(CPack)
endif()
