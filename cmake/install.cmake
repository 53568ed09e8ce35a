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
install(TARGETS ${targets} EXPORT convpool INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES ${headers} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/convpool)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})

# With no dependency to find, the exported targets are the whole configuration file.
set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/convpool)
install(EXPORT convpool NAMESPACE convpool:: FILE convpoolConfig.cmake DESTINATION ${config_dir})
# Source that was written for an earlier minor version still compiles.
write_basic_package_version_file(convpoolConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/convpoolConfigVersion.cmake DESTINATION ${config_dir})

# The path is relative to the .pc file, so that the tarball works wherever it is unpacked.
file(RELATIVE_PATH pc_to_include
     ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/convpool.pc.in convpool.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/convpool.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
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
