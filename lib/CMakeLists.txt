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
  base/digest.cpp
  base/files.cpp
  base/json.cpp
  data/model.cpp
  document/preview.cpp
  base/report.cpp
  base/text.cpp
  geometry/topology.cpp
  geometry/triangulate.cpp
  document/varying.cpp
  formats/impostors.cpp
  formats/load.cpp
  formats/table.cpp
  data/tensor.cpp
  formats/gltf.cpp
  formats/gltf_file.cpp
  formats/gltf_remainder.cpp
  formats/gzip.cpp
  formats/npy.cpp
  formats/obj.cpp
  formats/obj_details.cpp
  formats/obj_parser.cpp
  formats/obj_tinyobjloader.cpp
  formats/off.cpp
  formats/ply.cpp
  formats/ply_header.cpp
  formats/scanner.cpp
  formats/stl.cpp
  compare/align.cpp
  compare/contents.cpp
  compare/tensors.cpp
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
target_include_directories(ordito_data PUBLIC . ../kernels/include ../kernels/engine PRIVATE ${XXHASH_INCLUDE_DIR})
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
  audit/audit.cpp
  audit/input.cpp
  audit/listing.cpp
  audit/series.cpp
  audit/auditor.cpp
  audit/baseline.cpp
  diff/compare_files.cpp
  hardware/devices.cpp
  diff/diff.cpp
  docs/blocks.cpp
  docs/docs.cpp
  audit/journal.cpp
  run/last_copies.cpp
  math/math.cpp
  math/arguments.cpp
  math/functions.cpp
  audit/merge.cpp
  audit/pairing.cpp
  run/run.cpp
  run/runner.cpp
  run/why.cpp
  audit/document.cpp
  diff/document.cpp
  listing/document.cpp
  math/document.cpp
  document/document.cpp
  document/writers.cpp
  document/html.cpp
  document/json.cpp
  document/junit.cpp
  document/markdown.cpp
  document/text.cpp)
ordito_settings(ordito_commands GLUE)
ordito_embed(ordito_commands torch_preset process/torch_preset.py)
ordito_embed(ordito_commands page_style document/page/style.css)
ordito_embed(ordito_commands page_viewer document/page/viewer.js)
ordito_embed(ordito_commands page_pictures document/page/pictures.js)
target_link_libraries(ordito_commands PUBLIC ordito_data ordito_kernels PRIVATE PkgConfig::CMARK PkgConfig::MPFR)
set(cuda_version none)
if(ORDITO_HAS_CUDA)
  set(cuda_version ${CUDAToolkit_VERSION})
endif()
set_source_files_properties(hardware/devices.cpp PROPERTIES COMPILE_DEFINITIONS
  "ORDITO_COMPILER=\"${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}\";ORDITO_CUDA_VERSION=\"${cuda_version}\"")
set_source_files_properties(process/controls.cpp PROPERTIES COMPILE_DEFINITIONS
  "ORDITO_LIBRARY_ARCHITECTURE=\"${CMAKE_LIBRARY_ARCHITECTURE}\"")
