# A user's project. It finds an installed ordito, or fetches one if ORDITO_GIT_URL is given.
cmake_minimum_required(VERSION 3.22)
project(example LANGUAGES CXX)

if(EXAMPLE_CUDA)
  enable_language(CUDA)
endif()

if(ORDITO_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(ordito GIT_REPOSITORY ${ORDITO_GIT_URL} GIT_TAG ${ORDITO_GIT_TAG})
  FetchContent_MakeAvailable(ordito)
else()
  find_package(ordito 0.1 REQUIRED)
endif()

add_executable(example example.cpp)
target_link_libraries(example PRIVATE ordito::ordito)

if(EXAMPLE_CUDA AND TARGET ordito::atomics)
  add_executable(deposit deposit.cu)
  target_link_libraries(deposit PRIVATE ordito::atomics)
endif()

if(NOT ORDITO_GIT_URL)
  enable_testing()
  ordito_add_tests()
endif()
