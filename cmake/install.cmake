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

file(RELATIVE_PATH to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
configure_file(cmake/ridgeline.pc.in ridgeline.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/ridgeline.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# `cpack` in the build folder makes a .deb of all that.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Ridgeline authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Runs ONNX neural networks")
set(CPACK_PACKAGE_DESCRIPTION "The ridgeline command, and the C and C++ libraries with their headers.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libfmt-dev, libminizip-dev, libsimdjson-dev, libsodium-dev")
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_STRIP_FILES ON)
include(CPack)
