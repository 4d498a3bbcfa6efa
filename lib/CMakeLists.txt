find_package(fmt 9 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(FastFloat REQUIRED)
find_package(tinyobjloader REQUIRED)
find_package(yaml-cpp REQUIRED)
set(yaml $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)  # Also for base64.
find_package(ZLIB REQUIRED)
find_package(TBB 2021 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(MPFR REQUIRED IMPORTED_TARGET GLOBAL mpfr)
pkg_check_modules(CMARK REQUIRED IMPORTED_TARGET GLOBAL libcmark)
pkg_check_modules(RE2 REQUIRED IMPORTED_TARGET GLOBAL re2)
pkg_check_modules(PACKING REQUIRED IMPORTED_TARGET GLOBAL libarchive libdeflate liblz4 liblzf liblzma)
pkg_check_modules(READING REQUIRED IMPORTED_TARGET GLOBAL draco pugixml spng)
pkg_check_modules(HDF5 REQUIRED hdf5)
# The shared library loads some thirty others for the network, which doubles the time that any command takes to start.
# From version 1.12 on, the static one may need them too.
set(static_hdf5 "")
set(static_hdf5_hl "")
if(HDF5_VERSION VERSION_LESS 1.12)
  set(static_hdf5 libhdf5.a)
  set(static_hdf5_hl libhdf5_hl.a)
endif()
find_library(HDF5_LIBRARY NAMES ${static_hdf5} hdf5 HINTS ${HDF5_LIBRARY_DIRS} REQUIRED)
find_library(HDF5_HL_LIBRARY NAMES ${static_hdf5_hl} hdf5_hl HINTS ${HDF5_LIBRARY_DIRS} REQUIRED)
find_library(SZIP_LIBRARY sz REQUIRED)
find_library(MESHOPT_LIBRARY meshoptimizer REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

# The library ordito_NAME, of the folder NAME. Its include path has a link to that folder alone, so a file that
# includes a part which it does not use fails to compile.
function(ordito_part name)
  cmake_parse_arguments(PARSE_ARGV 1 part GLUE "" "USES;SOURCES")
  list(TRANSFORM part_SOURCES PREPEND ${name}/)
  add_library(ordito_${name} STATIC ${part_SOURCES})
  ordito_settings(ordito_${name} ${ARGN})
  set(view ${CMAKE_CURRENT_BINARY_DIR}/views/${name})
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${name} ${view}/${name} SYMBOLIC)
  target_include_directories(ordito_${name} PUBLIC ${view})
  target_link_libraries(ordito_${name} PUBLIC ${part_USES})
endfunction()

ordito_part(base USES fmt::fmt nlohmann_json::nlohmann_json
  SOURCES digest.cpp files.cpp json.cpp json_form.cpp project.cpp text.cpp)
target_include_directories(ordito_base PUBLIC ../kernels/include PRIVATE ${XXHASH_INCLUDE_DIR})
# xxHash's forced inlining fails at -Og.
target_compile_definitions(ordito_base PRIVATE $<$<CONFIG:Debug>:XXH_NO_INLINE_HINTS=1>)

ordito_part(data USES ordito_base
  SOURCES model.cpp tensor.cpp)
# Only the limits and the arithmetic, so that the sanitized build of the parsers stays small.
target_include_directories(ordito_data PUBLIC ../kernels/engine ../kernels/include)

ordito_part(geometry USES ordito_data TBB::tbb
  SOURCES boundary.cpp distance.cpp topology.cpp triangulate.cpp)

ordito_part(formats USES ordito_geometry FastFloat::fast_float tinyobjloader::tinyobjloader ${yaml}
  ${CSV_LIBRARY} ${MESHOPT_LIBRARY} ${HDF5_HL_LIBRARY} ${HDF5_LIBRARY} ${SZIP_LIBRARY} ZLIB::ZLIB ${CMAKE_DL_LIBS}
  PkgConfig::PACKING PkgConfig::READING
  SOURCES impostors.cpp known.cpp load.cpp numbers.cpp scanner.cpp table.cpp
          archive.cpp codecs.cpp coverage.cpp gzip.cpp isolated.cpp packed.cpp spool.cpp zip_directory.cpp
          delimited.cpp lines.cpp trees.cpp xml.cpp
          gltf.cpp gltf_file.cpp gltf_packing.cpp gltf_remainder.cpp gltf_transform.cpp
          obj.cpp obj_details.cpp obj_parser.cpp obj_tinyobjloader.cpp off.cpp ply.cpp ply_header.cpp stl.cpp
          checkpoint.cpp joblib.cpp npy.cpp pickle.cpp pickled_arrays.cpp safetensors.cpp
          cell_mesh.cpp gmsh.cpp gmsh_input.cpp hdf5.cpp hdf5_chunks.cpp hdf5_library.cpp hdf5_walk.cpp
          vtk.cpp vtk_legacy.cpp vtk_xml.cpp vtk_xml_arrays.cpp
          las.cpp pcd.cpp png.cpp step.cpp threemf.cpp)
target_include_directories(ordito_formats SYSTEM PRIVATE ${HDF5_INCLUDE_DIRS})

ordito_part(compare USES ordito_geometry
  SOURCES align.cpp bytes.cpp cells.cpp comparison.cpp contents.cpp fields.cpp graphs.cpp images.cpp key_tree.cpp
          match_faces.cpp match_facets.cpp match_nodes.cpp match_rows.cpp match_sorted.cpp models.cpp partners.cpp
          parts.cpp references.cpp rule.cpp scale.cpp solids.cpp surface.cpp tables.cpp tensor_rows.cpp tensor_rules.cpp
          tensors.cpp text_line.cpp texts.cpp trees.cpp)

ordito_part(process GLUE USES ordito_base ordito_protocol
  SOURCES authorship.cpp child.cpp conditions.cpp descendants.cpp folder_watch.cpp interrupt.cpp keeper.cpp
          leftovers.cpp outputs.cpp place.cpp presets.cpp rescue.cpp reservation.cpp room.cpp shelter.cpp standard_input.cpp
          support.cpp tally.cpp)
file(RELATIVE_PATH installed_support ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/ordito)
set_source_files_properties(process/support.cpp PROPERTIES COMPILE_DEFINITIONS ORDITO_SUPPORT="${installed_support}")

ordito_part(document GLUE USES ordito_geometry ${yaml} PkgConfig::RE2
  SOURCES document.cpp html.cpp json.cpp junit.cpp markdown.cpp preview.cpp report.cpp secrets.cpp text.cpp
          varying.cpp writers.cpp)
ordito_embed(ordito_document page_style document/page/style.css)
ordito_embed(ordito_document page_viewer document/page/viewer.js)
ordito_embed(ordito_document page_pictures document/page/pictures.js)
target_compile_definitions(ordito_document PRIVATE ORDITO_VERSION="${PROJECT_VERSION}")
set_source_files_properties(document/preview.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

ordito_part(hardware GLUE USES ordito_base ordito_kernels
  SOURCES devices.cpp)
set(cuda_version none)
if(ORDITO_HAS_CUDA)
  set(cuda_version ${CUDAToolkit_VERSION})
endif()
target_compile_definitions(ordito_hardware PRIVATE
  "ORDITO_COMPILER=\"${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}\"" ORDITO_CUDA_VERSION="${cuda_version}")

# The features. Only run knows others.
ordito_part(audit GLUE USES ordito_document ordito_formats ordito_hardware
  SOURCES audit.cpp auditor.cpp baseline.cpp document.cpp entries.cpp input.cpp journal.cpp json.cpp listing.cpp
          merge.cpp pairing.cpp series.cpp)
set_source_files_properties(audit/input.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
ordito_part(diff GLUE USES ordito_compare ordito_document ordito_formats ordito_process PkgConfig::RE2
  SOURCES compare_files.cpp convert.cpp diff.cpp document.cpp json.cpp listing.cpp neighbours.cpp series.cpp sieve.cpp
          walk.cpp)
ordito_part(trace GLUE USES ordito_document ordito_process ordito_replay PkgConfig::RE2
  SOURCES advice.cpp callers.cpp journals.cpp report.cpp trace.cpp)
ordito_part(run GLUE USES ordito_diff ordito_hardware ordito_trace
  SOURCES baseline.cpp document.cpp json.cpp kept.cpp last_copies.cpp run.cpp runner.cpp update.cpp why.cpp)
ordito_part(math GLUE USES ordito_compare ordito_document ordito_formats ordito_hardware PkgConfig::MPFR
  SOURCES arguments.cpp document.cpp functions.cpp json.cpp math.cpp)
ordito_part(docs GLUE USES ordito_document ordito_kernels ordito_process PkgConfig::CMARK
  SOURCES blocks.cpp docs.cpp report.cpp)
ordito_part(listing GLUE USES ordito_document ordito_formats ordito_hardware ordito_process
  SOURCES devices.cpp formats.cpp operations.cpp presets.cpp)
