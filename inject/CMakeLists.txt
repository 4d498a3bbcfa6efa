# What is loaded into users' programs. The command finds it in build/support, or in LIBDIR/ordito once it is installed.
set(support ${PROJECT_BINARY_DIR}/support)

# What lib may see of this folder.
add_library(ordito_protocol INTERFACE)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/view)
foreach(header IN ITEMS basics.hpp confine.hpp demangled.hpp protocol.hpp reasons.hpp)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${header} ${CMAKE_CURRENT_BINARY_DIR}/view/${header} SYMBOLIC)
endforeach()
target_include_directories(ordito_protocol INTERFACE ${CMAKE_CURRENT_BINARY_DIR}/view)

function(ordito_injected name)
  add_library(${name} MODULE ${ARGN})
  set(ORDITO_SANITIZE OFF)  # A sanitizer's runtime cannot be loaded into a program that was built without it.
  ordito_settings(${name})
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${support})
  target_include_directories(${name} PRIVATE
    ${PROJECT_SOURCE_DIR}/inject ${PROJECT_SOURCE_DIR}/kernels/plain ${PROJECT_SOURCE_DIR}/kernels/include)
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS} pthread)
  target_link_options(${name} PRIVATE -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL,--gc-sections,-z,defs)
  add_dependencies(ordito_command ${name})
  install(TARGETS ${name} DESTINATION ${CMAKE_INSTALL_LIBDIR}/ordito)
endfunction()

ordito_injected(ordito_libc
  libc/clock.cpp libc/cpus.cpp libc/listing.cpp libc/names.cpp libc/only.cpp
  libc/process_ids.cpp libc/random.cpp libc/settings.cpp libc/starts.cpp libc/syscall.cpp libc/temporary_names.cpp
  libc/waits.cpp)
target_link_options(ordito_libc PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/libc/versions.map)
set_target_properties(ordito_libc PROPERTIES OUTPUT_NAME ordito_presets UNITY_BUILD OFF)
# Unoptimised, it would bring in the C++ library's own random_device beside ours.
target_compile_options(ordito_libc PRIVATE -O2 -fno-exceptions -ftls-model=initial-exec -U_FORTIFY_SOURCE)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_subdirectory(turns)
endif()

foreach(file IN ITEMS python/sitecustomize.py python/ordito_frameworks.py python/ordito_jax.py python/ordito_seeds.py)
  configure_file(${file} ${support}/${file} COPYONLY)
  install(FILES ${file} DESTINATION ${CMAKE_INSTALL_LIBDIR}/ordito/python)
endforeach()

# German numbers, for --vary locale where no such locale is installed. As glibc's localeinfo.h has it, little-endian: the
# category's magic number, the count and offsets of its items, and then the decimal mark, the mark of thousands, the
# grouping, those two marks as wide characters, and the code set.
set(numbers locales/de_DE.UTF-8/LC_NUMERIC)
file(MAKE_DIRECTORY ${support}/locales/de_DE.UTF-8)
execute_process(OUTPUT_FILE ${support}/${numbers} COMMAND_ERROR_IS_FATAL ANY COMMAND printf "%b"
  [[\0024\0021\0003\0040\0006\0\0\0]] [[\0040\0\0\0\0042\0\0\0\0044\0\0\0\0050\0\0\0\0054\0\0\0\0060\0\0\0]]
  [[,\0.\0\0003\0003\0\0,\0\0\0.\0\0\0UTF-8\0]])
install(FILES ${support}/${numbers} DESTINATION ${CMAKE_INSTALL_LIBDIR}/ordito/locales/de_DE.UTF-8)

# The logic of a trace, which needs no GPU.
add_library(ordito_replay STATIC
  replay/difference.cpp replay/journal.cpp replay/likeness.cpp replay/memory_map.cpp replay/replay.cpp replay/snapshot.cpp)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/replay ${CMAKE_CURRENT_BINARY_DIR}/view/replay SYMBOLIC)
target_include_directories(ordito_replay PUBLIC ${CMAKE_CURRENT_BINARY_DIR}/view ../kernels/plain ../kernels/include)
ordito_settings(ordito_replay)
set_target_properties(ordito_replay PROPERTIES POSITION_INDEPENDENT_CODE ON)

# The reading of modules, and the making of twins, which need no CUDA.
add_library(ordito_ptx STATIC
  cuda/cubin.cpp cuda/image.cpp ptx/analysis.cpp ptx/flow.cpp ptx/in_step.cpp ptx/module.cpp ptx/origins.cpp ptx/requests.cpp ptx/scopes.cpp
  ptx/statement.cpp ptx/stretches.cpp ptx/twin.cpp ptx/waits.cpp
  ptx/passes/add_in_place_of_swaps.cpp ptx/passes/bind_variables.cpp ptx/passes/fix_look_back.cpp
  ptx/passes/group_adds.cpp ptx/passes/note_roundings.cpp ptx/passes/put_off_adds.cpp ptx/passes/run_in_rounds.cpp
  ptx/passes/wide_words.cpp)
ordito_settings(ordito_ptx)
set_target_properties(ordito_ptx PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(ordito_ptx PUBLIC . ../kernels/plain ../kernels/include)
# Static, since a program may bring other versions of them.
find_library(LZ4_STATIC liblz4.a REQUIRED)
find_library(ZSTD_STATIC libzstd.a REQUIRED)
target_link_libraries(ordito_ptx PUBLIC ${LZ4_STATIC} ${ZSTD_STATIC})

if(NOT ORDITO_HAS_CUDA OR CUDAToolkit_VERSION VERSION_LESS 12.5 OR ORDITO_SANITIZE)
  message(STATUS "ordito: building without trace and exact atomics, which need CUDA 12.5")
  return()
endif()

# Gives a target what nvcc makes of a source, as `extern "C" const char symbol[]`. That is an object of its own, since a
# compiler's cache does not see the files that an assembler includes.
function(ordito_gpu_code target symbol source)
  set(code ${CMAKE_CURRENT_BINARY_DIR}/${symbol})
  set(root ${PROJECT_SOURCE_DIR})
  add_custom_command(OUTPUT ${code}.o DEPENDS ${source} DEPFILE ${code}.d VERBATIM COMMAND_EXPAND_LISTS
    COMMAND ${CMAKE_CUDA_COMPILER} -std=c++20 --fmad=false -Wno-deprecated-gpu-targets ${ARGN}
            $<$<BOOL:${ORDITO_WERROR}>:--Werror=all-warnings> -I${root}/inject -I${root}/kernels/include -I${root}/kernels/plain
            ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${code} -MD -MF ${code}.d -MT ${code}.o
    COMMAND ${CMAKE_CXX_COMPILER} -c -DSYMBOL=${symbol} "-DPATH=\"${code}\"" ${root}/inject/embed.S -o ${code}.o)
  target_sources(${target} PRIVATE ${code}.o)
endfunction()

set(gpus -gencode=arch=compute_75,code=compute_75)
foreach(gpu IN LISTS CMAKE_CUDA_ARCHITECTURES)
  if(gpu MATCHES "^([0-9]+)(-real)?$")
    list(APPEND gpus -gencode=arch=compute_${CMAKE_MATCH_1},code=sm_${CMAKE_MATCH_1})
  endif()
endforeach()

# The driver, as both the tracer and the exact adds see it.
add_library(ordito_cuda STATIC cuda/driver.cpp cuda/graph.cpp cuda/helpers.cpp cuda/launch.cpp cuda/modules.cpp interpose/rebind.cpp)
ordito_settings(ordito_cuda)
set_target_properties(ordito_cuda PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(ordito_cuda SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(ordito_cuda PUBLIC ordito_ptx)

add_subdirectory(twins)

find_path(ORDITO_CUPTI_INCLUDE_DIR cupti.h HINTS ${CUDAToolkit_INCLUDE_DIRS} ${CUDAToolkit_LIBRARY_ROOT}/extras/CUPTI/include)
if(NOT ORDITO_CUPTI_INCLUDE_DIR)
  message(STATUS "ordito: building without trace, which needs CUPTI's headers")
  return()
endif()
ordito_injected(ordito_tracer
  trace/arrays.cpp trace/caller.cpp trace/calls.cpp trace/conditions.cpp trace/gpu.cpp trace/graph.cpp trace/inject.cpp
  trace/kernels.cpp trace/launch.cpp trace/original.cpp trace/stepper.cpp trace/tracer.cpp trace/workspace.cpp twins/request.cpp)
ordito_embed(ordito_tracer caller_script trace/caller.py)
ordito_gpu_code(ordito_tracer ordito_page_kernels trace/pages.cu -fatbin ${gpus})
target_link_libraries(ordito_tracer PRIVATE ordito_cuda ordito_plan ordito_replay)
target_include_directories(ordito_tracer SYSTEM PRIVATE ${ORDITO_CUPTI_INCLUDE_DIR})
target_compile_definitions(ordito_tracer PRIVATE ORDITO_CUPTI_FOLDER="${CUDAToolkit_LIBRARY_DIR}")
