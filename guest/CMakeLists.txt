# What is loaded into users' programs. The command finds it in build/support, or in LIBDIR/ordito once it is installed.
set(support ${PROJECT_BINARY_DIR}/support)

function(ordito_guest name)
  add_library(${name} MODULE ${ARGN})
  set(ORDITO_SANITIZE OFF)  # A sanitizer's runtime cannot be loaded into a program that was built without it.
  ordito_settings(${name})
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${support})
  target_include_directories(${name} PRIVATE ../kernels/engine)
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS} pthread)
  target_link_options(${name} PRIVATE -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL,--gc-sections,-z,defs)
  add_dependencies(ordito_command ${name})
  install(TARGETS ${name} DESTINATION ${CMAKE_INSTALL_LIBDIR}/ordito)
endfunction()

ordito_guest(ordito_presets presets/clock.cpp presets/cpus.cpp presets/process.cpp presets/random.cpp)
target_compile_options(ordito_presets PRIVATE -fno-exceptions -ftls-model=initial-exec -U_FORTIFY_SOURCE)

configure_file(python/sitecustomize.py ${support}/python/sitecustomize.py COPYONLY)
install(FILES python/sitecustomize.py DESTINATION ${CMAKE_INSTALL_LIBDIR}/ordito/python)
