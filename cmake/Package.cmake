# Install rules, the files behind find_package(ordito), and CPack.
include(CMakePackageConfigHelpers)

set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/ordito)
install(TARGETS ordito EXPORT ordito-config)
install(DIRECTORY kernels/include/ordito TYPE INCLUDE)
install(EXPORT ordito-config NAMESPACE ordito:: DESTINATION ${config_dir})
write_basic_package_version_file(ordito-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/ordito-config-version.cmake DESTINATION ${config_dir})

if(ORDITO_TOOL)
  install(TARGETS ordito_command)
  install(FILES README.md CHANGELOG.md CONTRIBUTING.md TYPE DOC)
  install(DIRECTORY docs examples TYPE DOC USE_SOURCE_PERMISSIONS PATTERN out EXCLUDE)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_CONTACT "ordito maintainers")
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_STRIP_FILES ON)
  include(CPack)
endif()
