find_package(CLI11 REQUIRED)

add_executable(ordito_command
  audit.cpp command.cpp differences.cpp main.cpp math.cpp settings.cpp spec.cpp terminal.cpp upkeep.cpp)
ordito_settings(ordito_command GLUE)
set_target_properties(ordito_command PROPERTIES OUTPUT_NAME ordito RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(ordito_command PRIVATE ordito_commands CLI11::CLI11)
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS ORDITO_VERSION="${PROJECT_VERSION}")
