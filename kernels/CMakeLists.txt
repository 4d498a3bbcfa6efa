find_package(TBB 2021 REQUIRED)
find_package(hwy 1.0 REQUIRED)

# The devices and operations, which the command and the public library both contain.
add_library(ordito_kernels STATIC
  src/operations/list.cpp
  src/backends/host.cpp
  src/backends/cpu/cpu.cpp
  src/backends/cpu/library_jobs.cpp
  src/backends/cpu/simd_sum.cpp
  src/backends/cpu/simd_faces.cpp
  src/backends/cpu/simd_doubles.cpp
  src/backends/sim/sim.cpp
  src/math/host.cpp)
ordito_settings(ordito_kernels HOT APART)
set_target_properties(ordito_kernels PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(ordito_kernels PUBLIC include plain engine PRIVATE src)
# The host's two devices share most of their templates, so they are compiled as one.
set_target_properties(ordito_kernels PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
set_source_files_properties(src/operations/list.cpp src/backends/host.cpp src/backends/cpu/cpu.cpp src/backends/sim/sim.cpp
  PROPERTIES UNITY_GROUP host)
# A scatter's short loop takes a tenth longer if it happens to straddle two cache lines.
target_compile_options(ordito_kernels PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-falign-loops=64>)
target_link_libraries(ordito_kernels PUBLIC TBB::tbb hwy::hwy)
# The vector loops keep vectors in structs, which needs a length that is known when compiling.
target_compile_definitions(ordito_kernels PUBLIC
  "$<$<COMPILE_LANGUAGE:CXX>:HWY_DISABLED_TARGETS=(HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV)>")
# The exact kernels are meant to be fast in a parent project's unoptimised build too.
if(NOT CMAKE_BUILD_TYPE)
  target_compile_options(ordito_kernels PRIVATE -O3)
endif()

if(ORDITO_HAS_CUDA)
  add_library(ordito_intrinsics OBJECT src/math/intrinsic.cu)
  ordito_settings(ordito_intrinsics FAST_MATH)
  set_target_properties(ordito_intrinsics PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_include_directories(ordito_intrinsics PRIVATE include plain engine src)
  target_compile_options(ordito_intrinsics PRIVATE --use_fast_math)
  target_sources(ordito_kernels PRIVATE
    src/backends/cuda/cuda.cu src/backends/cuda/library_jobs.cu
    src/math/cuda.cu $<TARGET_OBJECTS:ordito_intrinsics>)
  # The static runtime loads the driver when first called, so the binary starts without one.
  target_link_libraries(ordito_kernels INTERFACE $<LINK_ONLY:CUDA::cudart_static> ${CMAKE_DL_LIBS})
else()
  target_sources(ordito_kernels PRIVATE src/backends/no_cuda.cpp)
endif()

# The public library is shared, so that its arithmetic is out of reach of the caller's compiler and linker.
add_library(ordito SHARED
  src/api/axes.cpp src/api/c_interface.cpp src/api/calls.cpp src/api/layer_jobs.cpp)
add_library(ordito::ordito ALIAS ordito)
ordito_settings(ordito)
target_include_directories(ordito PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(ordito PUBLIC cxx_std_20)
target_link_libraries(ordito PRIVATE ordito_kernels)
target_link_options(ordito PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(ordito PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
