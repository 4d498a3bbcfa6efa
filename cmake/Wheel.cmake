# What a wheel holds besides the Python sources: the command, the library, and the libraries that those need.
# A wheel has no links, so each file is installed under the name that it is loaded by.
set_target_properties(ordito PROPERTIES VERSION ${PROJECT_VERSION_MAJOR} INSTALL_RPATH $ORIGIN)
set_target_properties(ordito_command PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
foreach(target IN ITEMS ordito ordito_command)
  # The older kind of path also serves the libraries' own needs.
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
  install(TARGETS ${target} EXPORT ordito-targets LIBRARY NAMELINK_SKIP)
endforeach()
if(TARGET ordito_turns)  # It loads Zydis.
  set_target_properties(ordito_turns PROPERTIES INSTALL_RPATH $ORIGIN/..)
  target_link_options(ordito_turns PRIVATE LINKER:--disable-new-dtags)
  install(CODE "set(modules MODULES $<TARGET_FILE:ordito_turns>)")
endif()

install(CODE "set(folder \"\${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_LIBDIR}\")")
install(CODE [[
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES $<TARGET_FILE:ordito_command> LIBRARIES $<TARGET_FILE:ordito> ${modules}
       PRE_EXCLUDE_REGEXES "^(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc..))[.]so" RESOLVED_DEPENDENCIES_VAR needed
       CONFLICTING_DEPENDENCIES_PREFIX twice)
  foreach(name IN LISTS twice_FILENAMES)  # The system has it, and so has a newer HDF5's prefix, whose copy serves both.
    list(FILTER twice_${name} EXCLUDE REGEX "^(/usr)?/lib")
    list(APPEND needed ${twice_${name}})
  endforeach()
  foreach(library IN LISTS needed)
    cmake_path(GET library FILENAME name)
    file(COPY_FILE ${library} ${folder}/${name})
  endforeach()
]])
