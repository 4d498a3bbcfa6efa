find_package(fmt 9 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(FastFloat REQUIRED)
find_package(tinyobjloader REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(ZLIB REQUIRED)
find_package(TBB 2021 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(MPFR REQUIRED IMPORTED_TARGET GLOBAL mpfr)
pkg_check_modules(CMARK REQUIRED IMPORTED_TARGET GLOBAL libcmark)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

# Reading and comparing files. It stands apart so that the sanitized build of the parsers stays small.
add_library(ordito_data STATIC
  core/digest.cpp
  core/files.cpp
  core/json.cpp
  core/model.cpp
  core/preview.cpp
  core/report.cpp
  core/text.cpp
  core/topology.cpp
  core/triangulate.cpp
  core/varying.cpp
  io/formats.cpp
  io/gltf.cpp
  io/gltf_file.cpp
  io/gltf_remainder.cpp
  io/gzip.cpp
  io/npy.cpp
  io/obj.cpp
  io/obj_details.cpp
  io/obj_parser.cpp
  io/obj_tinyobjloader.cpp
  io/off.cpp
  io/ply.cpp
  io/ply_header.cpp
  io/scanner.cpp
  io/stl.cpp
  compare/align.cpp
  compare/arrays.cpp
  compare/bytes.cpp
  compare/comparison.cpp
  compare/fields.cpp
  compare/key_tree.cpp
  compare/match_faces.cpp
  compare/match_rows.cpp
  compare/match_sorted.cpp
  compare/models.cpp
  compare/rule.cpp
  compare/tables.cpp
  compare/text_line.cpp
  compare/texts.cpp)
ordito_settings(ordito_data)
target_include_directories(ordito_data PUBLIC . ../kernels/include ../kernels/src PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(ordito_data
  PUBLIC fmt::fmt nlohmann_json::nlohmann_json FastFloat::fast_float TBB::tbb ZLIB::ZLIB
         $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>
  PRIVATE tinyobjloader::tinyobjloader)
target_compile_definitions(ordito_data PRIVATE ORDITO_VERSION="${PROJECT_VERSION}")

add_library(ordito_commands STATIC
  process/child.cpp
  process/controls.cpp
  process/descendants.cpp
  process/folder_watch.cpp
  process/interrupt.cpp
  process/keeper.cpp
  process/outputs.cpp
  process/place.cpp
  process/rescue.cpp
  process/reservation.cpp
  process/shelter.cpp
  commands/audit.cpp
  commands/audit_input.cpp
  commands/audit_listing.cpp
  commands/audit_series.cpp
  commands/auditor.cpp
  commands/baseline.cpp
  commands/compare_files.cpp
  commands/devices.cpp
  commands/diff.cpp
  commands/doc_blocks.cpp
  commands/docs.cpp
  commands/journal.cpp
  commands/last_copies.cpp
  commands/math.cpp
  commands/math_arguments.cpp
  commands/math_functions.cpp
  commands/merge.cpp
  commands/pairing.cpp
  commands/run.cpp
  commands/runner.cpp
  commands/why.cpp
  report/describe_audit.cpp
  report/describe_differences.cpp
  report/describe_listings.cpp
  report/describe_math.cpp
  report/document.cpp
  report/formats.cpp
  report/html.cpp
  report/json.cpp
  report/junit.cpp
  report/markdown.cpp
  report/text.cpp)
ordito_settings(ordito_commands GLUE)
ordito_embed(ordito_commands torch_preset process/torch_preset.py)
ordito_embed(ordito_commands page_style report/page/style.css)
ordito_embed(ordito_commands page_viewer report/page/viewer.js)
ordito_embed(ordito_commands page_pictures report/page/pictures.js)
target_link_libraries(ordito_commands PUBLIC ordito_data ordito_kernels PRIVATE PkgConfig::CMARK PkgConfig::MPFR)
set(cuda_version none)
if(ORDITO_HAS_CUDA)
  set(cuda_version ${CUDAToolkit_VERSION})
endif()
set_source_files_properties(commands/devices.cpp PROPERTIES COMPILE_DEFINITIONS
  "ORDITO_COMPILER=\"${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}\";ORDITO_CUDA_VERSION=\"${cuda_version}\"")
set_source_files_properties(process/controls.cpp PROPERTIES COMPILE_DEFINITIONS
  "ORDITO_LIBRARY_ARCHITECTURE=\"${CMAKE_LIBRARY_ARCHITECTURE}\"")
