add_executable(ordito_atomics_compiler compile.cpp)
ordito_settings(ordito_atomics_compiler GLUE)
set_target_properties(ordito_atomics_compiler PROPERTIES OUTPUT_NAME ordito-atomics RUNTIME_OUTPUT_DIRECTORY ${support})
target_link_libraries(ordito_atomics_compiler PRIVATE ordito_ptx)
# What it does not use of libstdc++ would need a newer C library.
target_link_options(ordito_atomics_compiler PRIVATE -static-libstdc++ -static-libgcc LINKER:--gc-sections)
ordito_embed(ordito_atomics_compiler loader loader.inc)
add_dependencies(ordito_command ordito_atomics_compiler)
install(TARGETS ordito_atomics_compiler DESTINATION ${CMAKE_INSTALL_LIBDIR}/ordito)

# What becomes of each kernel. Tests use it without a GPU.
add_library(ordito_plan STATIC plan.cpp)
ordito_settings(ordito_plan)
set_target_properties(ordito_plan PROPERTIES POSITION_INDEPENDENT_CODE ON)
ordito_gpu_code(ordito_plan ordito_helpers ../sums/helpers.cu -ptx -arch=compute_75 --keep-device-functions)
ordito_gpu_code(ordito_plan ordito_scheduler ../order/scheduler.cu -ptx -arch=compute_75 --keep-device-functions)
target_link_libraries(ordito_plan PUBLIC ordito_ptx)

ordito_injected(ordito_atomics
  cache.cpp calls.cpp graph_view.cpp graphs.cpp idle.cpp kernels.cpp ../sums/memory.cpp notes.cpp ../sums/pool.cpp request.cpp residence.cpp sparse.cpp
  ../cuda/hooks.cpp ../interpose/lookup.cpp)
ordito_gpu_code(ordito_atomics ordito_rounding ../sums/rounding.cu -fatbin ${gpus})
ordito_gpu_code(ordito_atomics ordito_sparse_product sparse_product.cu -ptx -arch=compute_75)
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
