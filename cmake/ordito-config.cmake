include(${CMAKE_CURRENT_LIST_DIR}/ordito-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/Jobs.cmake)
