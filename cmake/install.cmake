# The CMake package: find_package(nearmost), then link nearmost::nearmost.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME library)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/nearmost)

install(TARGETS nearmost EXPORT nearmost-targets)
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT nearmost-targets NAMESPACE nearmost:: DESTINATION ${package_folder})
configure_file(cmake/nearmost-config.cmake.in nearmost-config.cmake @ONLY)
write_basic_package_version_file(nearmost-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/nearmost-config.cmake
              ${PROJECT_BINARY_DIR}/nearmost-config-version.cmake
        DESTINATION ${package_folder})
