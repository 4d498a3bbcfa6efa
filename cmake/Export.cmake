# The files behind find_package(ordito), and the headers. Both the package and the wheel have them.
include(CMakePackageConfigHelpers)

set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/ordito)
install(DIRECTORY kernels/include/ordito TYPE INCLUDE)
install(EXPORT ordito-targets NAMESPACE ordito:: DESTINATION ${config_dir})
write_basic_package_version_file(ordito-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/ordito-config.cmake cmake/Jobs.cmake ${PROJECT_BINARY_DIR}/ordito-config-version.cmake
        DESTINATION ${config_dir})
