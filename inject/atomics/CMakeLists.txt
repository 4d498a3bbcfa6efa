# The reading of kernels, which needs no CUDA.
add_library(ordito_ptx STATIC ptx.cpp survey.cpp)
ordito_settings(ordito_ptx GLUE)
target_include_directories(ordito_ptx PUBLIC .. ../../kernels/include)
if(NOT ORDITO_HAS_CUDA OR ORDITO_SANITIZE)
  return()
endif()

file(GLOB arithmetic ../../kernels/include/ordito/exact/detail/*.hpp)
function(compile_for_gpu output source)
  add_custom_command(OUTPUT ${output} DEPENDS ${source} abi.hpp shadow.hpp ${arithmetic}
    COMMAND ${CMAKE_CUDA_COMPILER} -std=c++20 --fmad=false -Wno-deprecated-gpu-targets ${ARGN}
            $<$<BOOL:${ORDITO_WERROR}>:--Werror=all-warnings> -I.. -I../../kernels/include ${source} -o ${output}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} COMMAND_EXPAND_LISTS)
endfunction()

set(built ${CMAKE_CURRENT_BINARY_DIR})
foreach(gpu IN ITEMS 75 80)
  compile_for_gpu(${built}/pieces_${gpu}.ptx pieces.cu -ptx -arch=compute_${gpu})
  compile_for_gpu(${built}/direct_${gpu}.ptx pieces.cu -ptx -arch=compute_${gpu} -DORDITO_DIRECT_CALLS)
  list(APPEND pieces ${built}/pieces_${gpu}.ptx ${built}/direct_${gpu}.ptx)
endforeach()
add_executable(ordito_atomics_compiler compile.cpp rewrite.cpp)
ordito_settings(ordito_atomics_compiler GLUE)
set_target_properties(ordito_atomics_compiler PROPERTIES OUTPUT_NAME ordito-atomics RUNTIME_OUTPUT_DIRECTORY ${support})
target_link_libraries(ordito_atomics_compiler PRIVATE ordito_ptx)
target_link_options(ordito_atomics_compiler PRIVATE -static-libstdc++ -static-libgcc)
ordito_embed(ordito_atomics_compiler hook hook.inc)
set_source_files_properties(compile.cpp PROPERTIES
  OBJECT_DEPENDS "${pieces}" COMPILE_DEFINITIONS ORDITO_BUILT="${built}")
add_dependencies(ordito_command ordito_atomics_compiler)
install(TARGETS ordito_atomics_compiler DESTINATION ${CMAKE_INSTALL_LIBDIR}/ordito)

set(gpus -gencode=arch=compute_75,code=compute_75)
foreach(gpu IN LISTS CMAKE_CUDA_ARCHITECTURES)
  if(gpu MATCHES "^([0-9]+)(-real)?$")
    list(APPEND gpus -gencode=arch=compute_${CMAKE_MATCH_1},code=sm_${CMAKE_MATCH_1})
  endif()
endforeach()
compile_for_gpu(${built}/rounding.fatbin rounding.cu -fatbin ${gpus})
ordito_injected(ordito_atomics launch.cpp pools.cpp)
set_source_files_properties(pools.cpp PROPERTIES
  OBJECT_DEPENDS ${built}/rounding.fatbin COMPILE_DEFINITIONS ORDITO_BUILT="${built}")
target_include_directories(ordito_atomics PRIVATE ..)
target_include_directories(ordito_atomics SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})

# What a CMake project links. The inner quotes are for the shell that nvcc starts.
add_library(ordito_exact_atomics INTERFACE)
add_library(ordito::atomics ALIAS ordito_exact_atomics)
set_target_properties(ordito_exact_atomics PROPERTIES EXPORT_NAME atomics)
set(compiler "$<BUILD_INTERFACE:${support}>$<INSTALL_INTERFACE:$<INSTALL_PREFIX>/${CMAKE_INSTALL_LIBDIR}/ordito>/ordito-atomics")
target_compile_options(ordito_exact_atomics INTERFACE "$<$<COMPILE_LANGUAGE:CUDA>:--cicc-prefix=\"${compiler}\">")
target_link_libraries(ordito_exact_atomics INTERFACE ${CMAKE_DL_LIBS})
add_dependencies(ordito_exact_atomics ordito_atomics_compiler ordito_atomics)
install(TARGETS ordito_exact_atomics EXPORT ordito-config)
