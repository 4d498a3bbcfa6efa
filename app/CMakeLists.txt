find_package(CLI11 REQUIRED)

add_executable(ordito_command
  command.cpp help.cpp main.cpp settings.cpp spec.cpp terminal.cpp
  audit.cpp check.cpp diff.cpp docs.cpp exec.cpp listing.cpp math.cpp merge.cpp run.cpp sort.cpp trace.cpp)
add_executable(ordito::command ALIAS ordito_command)
ordito_settings(ordito_command GLUE)
set_target_properties(ordito_command PROPERTIES OUTPUT_NAME ordito EXPORT_NAME command RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(ordito_command PRIVATE
  ordito_audit ordito_check ordito_diff ordito_docblocks ordito_listing ordito_math ordito_run ordito_sort ordito_trace
  CLI11::CLI11)
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS ORDITO_VERSION="${PROJECT_VERSION}")
