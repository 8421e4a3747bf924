# Installs the C++ library, so that find_package(dagpool) gives dagpool::host.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/dagpool)
install(TARGETS dagpool_host EXPORT dagpool INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY host/include/dagpool TYPE INCLUDE)
install(EXPORT dagpool NAMESPACE dagpool:: FILE dagpool-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(dagpool-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/dagpool-config.cmake ${PROJECT_BINARY_DIR}/dagpool-config-version.cmake
  DESTINATION ${package_folder})
