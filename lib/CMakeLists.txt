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
pkg_check_modules(TOML REQUIRED IMPORTED_TARGET GLOBAL tomlplusplus)
pkg_check_modules(RE2 REQUIRED IMPORTED_TARGET GLOBAL re2)
pkg_check_modules(PACKING REQUIRED IMPORTED_TARGET GLOBAL libdeflate liblz4 liblzf liblzma)
# The shared library brings libxml2 and 30 MB of ICU's tables, for a format that is never read.
pkg_check_modules(ARCHIVE REQUIRED libarchive)
find_library(ARCHIVE_LIBRARY NAMES libarchive.a archive HINTS ${ARCHIVE_LIBRARY_DIRS} REQUIRED)
set(archive ${ARCHIVE_LIBRARY})
if(archive MATCHES "[.]a$")
  list(FILTER ARCHIVE_STATIC_LIBRARIES EXCLUDE REGEX "^(archive|acl|xml2|icu.*)$")
  list(APPEND archive ${ARCHIVE_STATIC_LIBRARIES})
endif()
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
  cmake_parse_arguments(PARSE_ARGV 1 part "GLUE;HOT" "" "USES;SOURCES")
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
  SOURCES digest.cpp error.cpp files.cpp json.cpp json_form.cpp numbered.cpp project.cpp spelling.cpp text.cpp)
target_link_libraries(ordito_base PRIVATE FastFloat::fast_float PkgConfig::RE2)
target_include_directories(ordito_base PUBLIC ../kernels/include PRIVATE ${XXHASH_INCLUDE_DIR})
# xxHash's forced inlining fails at -Og.
target_compile_definitions(ordito_base PRIVATE $<$<CONFIG:Debug>:XXH_NO_INLINE_HINTS=1>)

ordito_part(data USES ordito_base
  SOURCES model.cpp tensor.cpp)
# Only the limits and the arithmetic, so that the sanitized build of the parsers stays small.
target_include_directories(ordito_data PUBLIC ../kernels/plain ../kernels/include)

ordito_part(geometry HOT USES ordito_data TBB::tbb
  SOURCES boundary.cpp crossings.cpp defects.cpp distance.cpp edges.cpp flats.cpp predicates.cpp same_shape.cpp
          seams.cpp triangulate.cpp)

ordito_part(formats USES ordito_geometry FastFloat::fast_float tinyobjloader::tinyobjloader ${yaml}
  ${CSV_LIBRARY} ${MESHOPT_LIBRARY} ${HDF5_HL_LIBRARY} ${HDF5_LIBRARY} ${SZIP_LIBRARY} ZLIB::ZLIB ${CMAKE_DL_LIBS}
  ${archive} PkgConfig::PACKING PkgConfig::READING
  SOURCES coverage.cpp wrong_content.cpp known.cpp load.cpp numbers.cpp scanner.cpp spool.cpp table.cpp
          side_files.cpp source.cpp mesh/obj_materials.cpp
          simulation/netcdf3.cpp simulation/vtk_pieces.cpp simulation/xml_index.cpp
          archive/archive.cpp archive/codecs.cpp archive/gzip.cpp archive/packed.cpp archive/zip_directory.cpp
          cad/step.cpp cad/threemf.cpp
          mesh/gltf.cpp mesh/gltf_file.cpp mesh/gltf_packing.cpp mesh/gltf_remainder.cpp mesh/gltf_transform.cpp
          mesh/las.cpp mesh/obj.cpp mesh/obj_details.cpp mesh/obj_parser.cpp mesh/obj_tinyobjloader.cpp mesh/off.cpp
          mesh/pcd.cpp mesh/ply.cpp mesh/ply_header.cpp mesh/stl.cpp
          simulation/cell_mesh.cpp simulation/gmsh.cpp simulation/gmsh_input.cpp simulation/hdf5.cpp
          simulation/hdf5_chunks.cpp simulation/hdf5_library.cpp simulation/hdf5_walk.cpp simulation/isolated.cpp
          simulation/vtk.cpp simulation/vtk_legacy.cpp simulation/vtk_xml.cpp simulation/vtk_xml_arrays.cpp
          tensor/checkpoint.cpp tensor/joblib.cpp tensor/npy.cpp tensor/pickle.cpp tensor/pickled_arrays.cpp
          tensor/png.cpp tensor/safetensors.cpp
          text/delimited.cpp text/lines.cpp text/records.cpp text/times.cpp text/toml.cpp text/trees.cpp text/xml.cpp)
target_link_libraries(ordito_formats PRIVATE PkgConfig::RE2 PkgConfig::TOML)
# In the one large unit, GCC uses up its allowance before it has inlined the inner loops of OBJ, PLY and STL.
get_target_property(all_formats ordito_formats SOURCES)
set_source_files_properties(${all_formats} PROPERTIES UNITY_GROUP most)
set_source_files_properties(formats/mesh/obj.cpp formats/mesh/obj_details.cpp formats/mesh/ply.cpp formats/mesh/stl.cpp
  PROPERTIES UNITY_GROUP meshes)
set_target_properties(ordito_formats PROPERTIES UNITY_BUILD_MODE GROUP)
target_include_directories(ordito_formats SYSTEM PRIVATE ${HDF5_INCLUDE_DIRS} ${ARCHIVE_INCLUDE_DIRS})

ordito_part(compare USES ordito_geometry PkgConfig::RE2
  SOURCES bytes.cpp comparison.cpp contents.cpp fields.cpp graphs.cpp rule.cpp scale.cpp tables.cpp
          match/cells.cpp match/key_tree.cpp match/match_nodes.cpp match/match_rows.cpp
          mesh/align.cpp mesh/match_faces.cpp mesh/match_facets.cpp mesh/match_sorted.cpp mesh/models.cpp
          mesh/remeshed.cpp mesh/similarity.cpp mesh/solids.cpp mesh/surface.cpp
          tensor/images.cpp tensor/partners.cpp tensor/parts.cpp tensor/tensor_rows.cpp
          tensor/tensor_rules.cpp tensor/tensors.cpp
          text/text_line.cpp text/texts.cpp text/trees.cpp)

ordito_part(process GLUE USES ordito_base ordito_protocol
  SOURCES child.cpp conditions.cpp descendants.cpp follower.cpp holder.cpp interrupt.cpp record.cpp recorder.cpp
          standard_input.cpp supervisor.cpp tracee.cpp)
ordito_part(outputs GLUE USES ordito_process
  SOURCES backups.cpp caches.cpp folder_watch.cpp leftovers.cpp outputs.cpp place.cpp rescue.cpp reservation.cpp room.cpp
          shelter.cpp snapshot.cpp taken.cpp)
ordito_part(presets GLUE USES ordito_process
  SOURCES presets.cpp settings.cpp support.cpp tally.cpp)
file(RELATIVE_PATH installed_support ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/ordito)
set_source_files_properties(presets/support.cpp PROPERTIES COMPILE_DEFINITIONS ORDITO_SUPPORT="${installed_support}")
ordito_part(search GLUE USES ordito_compare ordito_presets
  SOURCES regions.cpp search.cpp)

ordito_part(render GLUE USES ordito_geometry ${yaml} PkgConfig::RE2
  SOURCES document.cpp html.cpp json.cpp junit.cpp markdown.cpp preview.cpp report.cpp secrets.cpp text.cpp
          varying.cpp writers.cpp)
ordito_embed(ordito_render page_style render/page/style.css)
ordito_embed(ordito_render page_viewer render/page/viewer.js)
ordito_embed(ordito_render page_pictures render/page/pictures.js)
target_compile_definitions(ordito_render PRIVATE ORDITO_VERSION="${PROJECT_VERSION}")
set_source_files_properties(render/preview.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)

ordito_part(hardware GLUE USES ordito_base ordito_kernels
  SOURCES devices.cpp)
set(cuda_version none)
if(ORDITO_HAS_CUDA)
  set(cuda_version ${CUDAToolkit_VERSION})
endif()
target_compile_definitions(ordito_hardware PRIVATE
  "ORDITO_COMPILER=\"${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}\"" ORDITO_CUDA_VERSION="${cuda_version}")

# The features. Only run knows others, and audit the converters of diff.
ordito_part(sort USES ordito_render ordito_formats SOURCES orders.cpp pose.cpp records.cpp sort.cpp)
ordito_part(audit GLUE USES ordito_diff ordito_hardware
  SOURCES audit.cpp auditor.cpp baseline.cpp document.cpp entries.cpp findings.cpp fragility.cpp input.cpp journal.cpp
          json.cpp listing.cpp merge.cpp pairing.cpp series.cpp)
set_source_files_properties(audit/fragility.cpp audit/input.cpp
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
ordito_part(diff GLUE USES ordito_compare ordito_render ordito_formats ordito_process PkgConfig::RE2
  SOURCES compare_files.cpp convert.cpp diff.cpp document.cpp ignore_filter.cpp json.cpp listing.cpp neighbours.cpp
          series.cpp unmatched.cpp walk.cpp)
ordito_part(trace GLUE USES ordito_render ordito_presets ordito_replay PkgConfig::RE2
  SOURCES advice.cpp callers.cpp journals.cpp report.cpp trace.cpp)
ordito_part(run GLUE USES ordito_diff ordito_hardware ordito_outputs ordito_search ordito_sort ordito_trace PkgConfig::RE2
  SOURCES baseline.cpp document.cpp each.cpp input.cpp json.cpp kept.cpp machine.cpp run.cpp runner.cpp update.cpp
          variation.cpp why/clues.cpp why/document.cpp why/elsewhere.cpp why/inquirer.cpp why/kernels.cpp why/pairing.cpp
          why/regions.cpp why/steps.cpp why/trials.cpp why/wording.cpp)
ordito_part(check GLUE USES ordito_render ordito_outputs
  SOURCES check.cpp report.cpp)
ordito_part(math GLUE USES ordito_compare ordito_render ordito_formats ordito_hardware PkgConfig::MPFR
  SOURCES arguments.cpp document.cpp functions.cpp json.cpp math.cpp)
ordito_part(docblocks GLUE USES ordito_render ordito_kernels ordito_process PkgConfig::CMARK
  SOURCES blocks.cpp docs.cpp report.cpp)
ordito_part(listing GLUE USES ordito_render ordito_formats ordito_hardware ordito_presets
  SOURCES devices.cpp formats.cpp operations.cpp presets.cpp)
