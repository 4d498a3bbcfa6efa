# Install rules, and CPack.
install(TARGETS ordito EXPORT ordito-targets)

if(ORDITO_TOOL)
  install(TARGETS ordito_command EXPORT ordito-targets)
  install(FILES README.md GUIDE.md CHANGELOG.md CONTRIBUTING.md TYPE DOC)
  install(DIRECTORY docs examples meshes TYPE DOC USE_SOURCE_PERMISSIONS PATTERN out EXCLUDE)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_CONTACT "ordito maintainers")
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_STRIP_FILES ON)
  include(CPack)
endif()
