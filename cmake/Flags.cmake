# Settings for every target of ours. They follow a parent project's flags on the command line, and so override them.
# A release is optimised as far as it pays, so that it builds sooner: HOT marks arithmetic that gains from unrolling, GLUE
# code with no hot loop, and COLD code whose time nobody can notice.
# FAST_MATH leaves CUDA's flags be. APART compiles each source by itself.
function(ordito_settings target)
  set_target_properties(${target} PROPERTIES
    CXX_STANDARD 20 CXX_STANDARD_REQUIRED ON CXX_EXTENSIONS OFF
    CUDA_STANDARD 20 CUDA_STANDARD_REQUIRED ON CUDA_RUNTIME_LIBRARY Static
    CXX_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON
    INTERPROCEDURAL_OPTIMIZATION OFF)

  # One IEEE rounding for each operation as written, with subnormals kept.
  set(host -fno-fast-math -ffp-contract=off -fno-math-errno -Wall -Wextra)
  set(device --fmad=false --ftz=false --prec-div=true --prec-sqrt=true)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION MATCHES "^12")
    list(APPEND host -Wno-restrict)  # GCC 12 reports overlaps inside std::string that cannot happen.
  endif()
  if(ORDITO_WERROR)
    list(APPEND host -Werror)
    list(APPEND device --Werror=all-warnings)
  endif()
  list(JOIN host "," host_list)
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:${host};-Wshadow>"
    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=${host_list}>")
  if(NOT "FAST_MATH" IN_LIST ARGN)
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${device}>")
  endif()

  # A target's C++ sources are compiled as one, so that their headers and templates cost time once. Names in their unnamed
  # namespaces must therefore differ. A source with options of its own stays apart.
  if(NOT "APART" IN_LIST ARGN)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  endif()

  if("GLUE" IN_LIST ARGN)
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-Og>)
  elseif("COLD" IN_LIST ARGN)
    target_compile_options(${target} PRIVATE -O0)
  elseif(NOT "HOT" IN_LIST ARGN)
    target_compile_options(${target} PRIVATE $<$<AND:$<COMPILE_LANGUAGE:CXX>,$<CONFIG:Release>>:-O2>)
  endif()
  # GCC would collect its garbage from 128 MB on, though little of it is garbage.
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:--param=ggc-min-heapsize=786432>)

  if(ORDITO_SANITIZE)
    set(sanitize -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${sanitize};-D_GLIBCXX_ASSERTIONS>"
      $<$<COMPILE_LANG_AND_ID:CXX,Clang>:-fsanitize-ignorelist=${PROJECT_SOURCE_DIR}/cmake/sanitize.ignore>)
    target_link_options(${target} PRIVATE ${sanitize})
  endif()
endfunction()

# Compiles a text file into a target, as `extern const char* const ordito::embedded::<symbol>`.
function(ordito_embed target symbol file)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${CMAKE_CURRENT_SOURCE_DIR}/${file} text)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/embedded/${symbol}.cpp)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT
    "namespace ordito::embedded {\nextern const char* const @symbol@ = R\"embedded(@text@)embedded\";\n}\n")
  target_sources(${target} PRIVATE ${source})
  # Its path would keep a compiler's cache from serving the whole target in another build folder.
  set_source_files_properties(${source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
