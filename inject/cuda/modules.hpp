// The images that a program has loaded, by the handles that it has for them.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "cuda/driver.hpp"

namespace ordito::cuda {

struct Image {
  std::string_view bytes;
  std::string copy;             ///< Unless the program has promised that they last.
  std::string file;             ///< The name of the loaded file that they came from, without its folder.
  CUcontext context = nullptr;  ///< None for a library's, which every context may load.
};

/// Whether these options of cuLibraryLoadData promise that the image lasts as long as its library, as the runtime's do.
[[nodiscard]] bool is_preserved(const CUlibraryOption* options, void* const* values, unsigned count);

class Modules {
 public:
  /// `handle` is a CUmodule or, without a context, a CUlibrary.
  void note_data(void* handle, const void* start, CUcontext context, bool lasts = false);
  void note_file(void* handle, const char* path, CUcontext context);
  /// Gives its image, if it had one.
  std::shared_ptr<const Image> forget(void* handle);

  struct Source {
    std::shared_ptr<const Image> image;  ///< Null if its loading was not seen.
    CUcontext context;                   ///< Null if any will do.
  };
  /// Of a CUfunction or a CUkernel.
  [[nodiscard]] Source source_of(CUfunction handle);

  /// The current context has a module for a library.
  void note_instance(CUmodule module, CUlibrary library);

 private:
  void add(void* handle, std::shared_ptr<Image> image, CUcontext context);
  [[nodiscard]] std::shared_ptr<const Image> image_of(void* handle);
  [[nodiscard]] CUlibrary search_libraries(CUfunction function);

  std::mutex mutex_;
  std::unordered_map<void*, std::shared_ptr<const Image>> images_;
  std::unordered_map<CUmodule, std::pair<CUlibrary, CUcontext>> instances_;
};

}  // namespace ordito::cuda
