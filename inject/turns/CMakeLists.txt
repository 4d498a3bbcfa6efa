find_library(ZYDIS Zydis REQUIRED)
ordito_injected(ordito_turns
  gomp.cpp kmp.cpp modules.cpp openmp.cpp patches.cpp posix.cpp probe.cpp regions.cpp stubs.cpp tbb.cpp team.cpp)
# Exceptions pass between its frames and the program's, so both must have one unwinder.
get_target_property(options ordito_turns LINK_OPTIONS)
list(REMOVE_ITEM options -static-libgcc)
set_target_properties(ordito_turns PROPERTIES LINK_OPTIONS "${options};LINKER:-z,now,-z,nodelete")
target_link_libraries(ordito_turns PRIVATE ${ZYDIS})
