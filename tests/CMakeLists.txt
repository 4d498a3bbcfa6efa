find_package(doctest REQUIRED)
find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)

add_library(doctest_main STATIC doctest_main.cpp)
ordito_settings(doctest_main COLD)
target_link_libraries(doctest_main PUBLIC doctest::doctest)

# Tests spend their time in the code that they test, so they are compiled quickly.
function(ordito_tests name)
  add_executable(${name} ${ARGN})
  ordito_settings(${name} COLD)
  target_link_libraries(${name} PRIVATE doctest_main)
endfunction()

ordito_tests(lib_tests
  lib/compare/content_test.cpp lib/compare/keyed_test.cpp lib/compare/meshes_test.cpp lib/compare/scale_test.cpp
  lib/formats/mutation_test.cpp lib/formats/results_mutation_test.cpp lib/formats/round_trip_test.cpp
  lib/geometry/defects_test.cpp lib/geometry/distance_test.cpp lib/geometry/triangulate_test.cpp lib/writers.cpp)
target_include_directories(lib_tests PRIVATE lib)
target_link_libraries(lib_tests PRIVATE ordito_compare ordito_formats)
if(NOT ORDITO_SANITIZE)  # The search reads no file.
  target_sources(lib_tests PRIVATE lib/search/regions_test.cpp lib/search/search_test.cpp)
  target_link_libraries(lib_tests PRIVATE ordito_search)
endif()
target_compile_definitions(lib_tests PRIVATE TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
add_test(NAME lib COMMAND lib_tests)

add_executable(kernel_tests
  kernels/api_test.cpp kernels/arrays_test.cpp kernels/doubles_test.cpp kernels/group_sums_test.cpp
  kernels/mesh_test.cpp kernels/reference.cpp kernels/sums_test.cpp)
ordito_settings(kernel_tests GLUE)
target_include_directories(kernel_tests PRIVATE ../kernels/src)
target_link_libraries(kernel_tests PRIVATE ordito ordito_kernels PkgConfig::MPFR doctest_main)
add_test(NAME kernels COMMAND kernel_tests --test-suite-exclude=gpu)
# Without a GPU this prints SKIPPED, and CTest lists it as not run.
add_test(NAME kernels_on_gpu COMMAND kernel_tests --test-suite=gpu)
set_tests_properties(kernels_on_gpu PROPERTIES SKIP_REGULAR_EXPRESSION SKIPPED)
if(ORDITO_HAS_CUDA)
  target_sources(kernel_tests PRIVATE kernels/stream_test.cpp)
  target_link_libraries(kernel_tests PRIVATE CUDA::cudart_static)
endif()

add_executable(inject_tests inject/ptx/analysis_test.cpp inject/replay/replay_test.cpp inject/sums/shadow_test.cpp kernels/reference.cpp)
ordito_settings(inject_tests GLUE)
set_source_files_properties(kernels/reference.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(inject_tests PRIVATE kernels)
target_link_libraries(inject_tests PRIVATE ordito ordito_base ordito_kernels ordito_ptx ordito_replay PkgConfig::MPFR doctest_main)
add_test(NAME inject COMMAND inject_tests)
if(NOT ORDITO_SANITIZE)  # The sanitizers cannot follow its fibers.
  add_executable(rounds_tests inject/order/scheduler_test.cpp)
  ordito_settings(rounds_tests GLUE)
  target_include_directories(rounds_tests PRIVATE ../inject ../kernels/include)
  target_link_libraries(rounds_tests PRIVATE doctest_main)
  add_test(NAME rounds COMMAND rounds_tests)
endif()
if(TARGET ordito_plan)
  set(cubin ${CMAKE_CURRENT_BINARY_DIR}/traced.cubin)
  add_custom_command(OUTPUT ${cubin} DEPENDS cli/trace/traced.cu
    COMMAND ${CMAKE_CUDA_COMPILER} -std=c++17 -cubin -arch=sm_90 ${CMAKE_CURRENT_SOURCE_DIR}/cli/trace/traced.cu -o ${cubin})
  target_sources(inject_tests PRIVATE ${cubin})
  set_source_files_properties(inject/replay/replay_test.cpp PROPERTIES COMPILE_DEFINITIONS TEST_CUBIN="${cubin}")

  add_executable(twins inject/twins/twins.cpp)
  ordito_settings(twins COLD)
  target_link_libraries(twins PRIVATE ordito_plan)

  add_library(simulated_driver SHARED inject/cuda/simulated_driver.cpp inject/cuda/simulated_graphs.cpp)
  ordito_settings(simulated_driver COLD)
  set_target_properties(simulated_driver PROPERTIES
    OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY simulated CXX_VISIBILITY_PRESET default)
  target_include_directories(simulated_driver SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_link_options(simulated_driver PRIVATE LINKER:-Bsymbolic-functions)

  ordito_tests(driver_tests inject/cuda/helpers_test.cpp)
  target_link_libraries(driver_tests PRIVATE ordito_cuda ${CMAKE_DL_LIBS})
  add_dependencies(driver_tests simulated_driver)
  add_test(NAME driver COMMAND driver_tests)
  set_tests_properties(driver PROPERTIES ENVIRONMENT LD_LIBRARY_PATH=$<TARGET_FILE_DIR:simulated_driver>)
endif()

add_test(NAME python COMMAND Python3::Interpreter -B -m pytest -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/python)
set_tests_properties(python PROPERTIES ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/support/python)

file(GLOB cli_tests CONFIGURE_DEPENDS cli/*/test_*.py)
foreach(file IN LISTS cli_tests)
  cmake_path(GET file STEM name)
  string(REPLACE test_ cli_ name ${name})
  add_test(NAME ${name} COMMAND Python3::Interpreter -B -m pytest -q -rs -p no:cacheprovider ${file})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "ORDITO=$<TARGET_FILE:ordito_command>;PYTHONPATH=${PROJECT_BINARY_DIR}/support/python"
    SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in ")  # pytest's last line, if nothing ran.
endforeach()
set_tests_properties(cli_trace_on_gpu PROPERTIES RUN_SERIAL ON)  # One of its programs fills the card's memory.
