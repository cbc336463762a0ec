# The headers, both libraries, and the package for find_package(ridgeline).
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/ridgeline)
write_basic_package_version_file(ridgeline-config-version.cmake COMPATIBILITY SameMinorVersion)

install(DIRECTORY include/ridgeline TYPE INCLUDE)
install(TARGETS ridgeline_static ridgeline_shared ridgeline_plugin EXPORT ridgeline-targets
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT ridgeline-targets NAMESPACE ridgeline:: DESTINATION ${package_dir})
install(FILES cmake/ridgeline-config.cmake ${PROJECT_BINARY_DIR}/ridgeline-config-version.cmake
        DESTINATION ${package_dir})
