set(ORDITO_CCCL_DIR "" CACHE PATH "Headers of CCCL 3.2 or later, for CUB's gpu_to_gpu reduction as a peer")

add_executable(ordito-bench main.cpp cpu.cpp plain_loops.cpp public_call.cpp workloads.cpp)
ordito_settings(ordito-bench HOT)
set_target_properties(ordito-bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(ordito-bench PRIVATE ordito ordito_audit)
# Peers get the compiler's full freedom.
set_source_files_properties(plain_loops.cpp PROPERTIES COMPILE_OPTIONS "-O3;-ffast-math;-ffp-contract=fast")

if(ORDITO_HAS_CUDA)
  add_library(ordito_peers STATIC gpu_peers.cu)
  ordito_settings(ordito_peers FAST_MATH)
  target_include_directories(ordito_peers PRIVATE ${ORDITO_CCCL_DIR} ../kernels/include ../kernels/plain ../kernels/engine ../kernels/src)
  target_link_libraries(ordito_peers PRIVATE ordito)
  target_sources(ordito-bench PRIVATE gpu.cpp)
  target_compile_definitions(ordito-bench PRIVATE ORDITO_BENCH_GPU)
  target_link_libraries(ordito-bench PRIVATE ordito_peers)
endif()
