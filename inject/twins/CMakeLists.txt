file(GLOB arithmetic ../../kernels/include/ordito/exact/detail/*.hpp ../order/*.hpp)
function(compile_for_gpu output source)
  add_custom_command(OUTPUT ${output} DEPENDS ${source} ../basics.hpp ../protocol.hpp ../sums/atomic.hpp ../sums/shadow.hpp ../sums/wide_word.hpp sparse_product.hpp ${arithmetic}
    COMMAND ${CMAKE_CUDA_COMPILER} -std=c++20 --fmad=false -Wno-deprecated-gpu-targets ${ARGN}
            $<$<BOOL:${ORDITO_WERROR}>:--Werror=all-warnings> -I.. -I../../kernels/include ${source} -o ${output}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} COMMAND_EXPAND_LISTS)
endfunction()

add_executable(ordito_atomics_compiler compile.cpp)
ordito_settings(ordito_atomics_compiler GLUE)
set_target_properties(ordito_atomics_compiler PROPERTIES OUTPUT_NAME ordito-atomics RUNTIME_OUTPUT_DIRECTORY ${support})
target_link_libraries(ordito_atomics_compiler PRIVATE ordito_ptx)
# What it does not use of libstdc++ would need a newer C library.
target_link_options(ordito_atomics_compiler PRIVATE -static-libstdc++ -static-libgcc LINKER:--gc-sections)
ordito_embed(ordito_atomics_compiler loader loader.inc)
add_dependencies(ordito_command ordito_atomics_compiler)
install(TARGETS ordito_atomics_compiler DESTINATION ${CMAKE_INSTALL_LIBDIR}/ordito)

set(gpus -gencode=arch=compute_75,code=compute_75)
foreach(gpu IN LISTS CMAKE_CUDA_ARCHITECTURES)
  if(gpu MATCHES "^([0-9]+)(-real)?$")
    list(APPEND gpus -gencode=arch=compute_${CMAKE_MATCH_1},code=sm_${CMAKE_MATCH_1})
  endif()
endforeach()
set(rounding ${CMAKE_CURRENT_BINARY_DIR}/rounding.fatbin)
set(helpers ${CMAKE_CURRENT_BINARY_DIR}/helpers.ptx)
compile_for_gpu(${rounding} ../sums/rounding.cu -fatbin ${gpus})
set(sparse_product ${CMAKE_CURRENT_BINARY_DIR}/sparse_product.ptx)
compile_for_gpu(${sparse_product} sparse_product.cu -ptx -arch=compute_75)
compile_for_gpu(${helpers} ../sums/helpers.cu -ptx -arch=compute_75 --keep-device-functions)
set(scheduler ${CMAKE_CURRENT_BINARY_DIR}/scheduler.ptx)
compile_for_gpu(${scheduler} ../order/scheduler.cu -ptx -arch=compute_75 --keep-device-functions)

# What becomes of each kernel. Tests use it without a GPU.
add_library(ordito_plan STATIC plan.cpp ${helpers} ${scheduler})
ordito_settings(ordito_plan)
set_target_properties(ordito_plan PROPERTIES POSITION_INDEPENDENT_CODE ON)
set_source_files_properties(plan.cpp PROPERTIES OBJECT_DEPENDS "${helpers};${scheduler}"
  COMPILE_DEFINITIONS "ORDITO_HELPERS=\"${helpers}\";ORDITO_SCHEDULER=\"${scheduler}\"")
target_link_libraries(ordito_plan PUBLIC ordito_ptx)

ordito_injected(ordito_atomics ${rounding} ${sparse_product}
  cache.cpp calls.cpp graph_view.cpp graphs.cpp idle.cpp kernels.cpp ../sums/memory.cpp notes.cpp ../sums/pool.cpp request.cpp residence.cpp sparse.cpp
  ../cuda/hooks.cpp ../interpose/lookup.cpp)
set_source_files_properties(../sums/pool.cpp PROPERTIES OBJECT_DEPENDS ${rounding} COMPILE_DEFINITIONS ORDITO_ROUNDING="${rounding}")
set_source_files_properties(sparse.cpp PROPERTIES
  OBJECT_DEPENDS ${sparse_product} COMPILE_DEFINITIONS ORDITO_SPARSE_PRODUCT="${sparse_product}")
# Our dlopen and dlsym must end in a jump.
set_source_files_properties(../interpose/lookup.cpp PROPERTIES COMPILE_OPTIONS "-O2;-foptimize-sibling-calls")
target_include_directories(ordito_atomics SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(ordito_atomics PRIVATE ordito_cuda ordito_plan)
target_link_options(ordito_atomics PRIVATE LINKER:-z,nodelete,-Bsymbolic-functions)

# What a CMake project links. The inner quotes are for the shell that nvcc starts.
add_library(ordito_exact_atomics INTERFACE)
add_library(ordito::atomics ALIAS ordito_exact_atomics)
set_target_properties(ordito_exact_atomics PROPERTIES EXPORT_NAME atomics)
set(compiler "$<BUILD_INTERFACE:${support}>$<INSTALL_INTERFACE:$<INSTALL_PREFIX>/${CMAKE_INSTALL_LIBDIR}/ordito>/ordito-atomics")
target_compile_options(ordito_exact_atomics INTERFACE
  "$<$<COMPILE_LANGUAGE:CUDA>:--cicc-prefix=\"${compiler}\";--ptxas-prefix=\"${compiler}\">")
target_link_libraries(ordito_exact_atomics INTERFACE ${CMAKE_DL_LIBS})
add_dependencies(ordito_exact_atomics ordito_atomics_compiler ordito_atomics)
install(TARGETS ordito_exact_atomics EXPORT ordito-targets)
