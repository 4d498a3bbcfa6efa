# The package lies beside the preset that imports it, and in a wheel also at the top. Each copy has a paths.txt that leads
# from it to the command and the library.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ordito_audit/*.py ordito_audit/py.typed)
set(built ${PROJECT_BINARY_DIR}/support/python)
foreach(file IN LISTS sources)
  configure_file(${file} ${built}/${file} COPYONLY)
endforeach()

# The kernels for PyTorch. Python's symbols are found when it loads them.
add_library(ordito_torch MODULE
  torch_kernels/indexing.cpp torch_kernels/layers.cpp torch_kernels/module.cpp torch_kernels/run.cpp
  torch_kernels/tensor.cpp)
ordito_settings(ordito_torch)
target_link_libraries(ordito_torch PRIVATE ordito ${CMAKE_DL_LIBS})
set_target_properties(ordito_torch PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${built}/ordito_audit/pytorch)
add_dependencies(ordito_command ordito ordito_torch)

function(write_paths file package command_folder library_folder)
  file(RELATIVE_PATH command ${package} ${command_folder}/ordito)
  file(RELATIVE_PATH library ${package} ${library_folder}/libordito.so.${PROJECT_VERSION_MAJOR})
  file(CONFIGURE OUTPUT ${file} CONTENT "@command@\n@library@\n" @ONLY)
endfunction()

function(install_package name folder)
  cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE whole)
  set(paths ${CMAKE_CURRENT_BINARY_DIR}/${name}/paths.txt)
  write_paths(${paths} ${whole} ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  install(DIRECTORY ordito_audit/ DESTINATION ${folder} PATTERN __pycache__ EXCLUDE)
  install(FILES ${paths} DESTINATION ${folder})
  install(TARGETS ordito_torch DESTINATION ${folder}/pytorch)
endfunction()

write_paths(${built}/ordito_audit/paths.txt ${built}/ordito_audit ${PROJECT_BINARY_DIR} ${PROJECT_BINARY_DIR}/kernels)
install_package(preset ${CMAKE_INSTALL_LIBDIR}/ordito/python/ordito_audit)
if(SKBUILD)
  install_package(top ordito_audit)
endif()
