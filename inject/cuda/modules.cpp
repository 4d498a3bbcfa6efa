#include "cuda/modules.hpp"

#include <fstream>

#include "cuda/image.hpp"
#include "cuda/launch.hpp"
#include "interpose/objects.hpp"

namespace ordito::cuda {
namespace {

/// The name of the loaded file in whose read-only part they lie.
std::string file_with(const char* bytes) {
  std::string path;
  interpose::with_segment_at(reinterpret_cast<u64>(bytes), [&](const dl_phdr_info& object, const auto& segment) {
    if ((segment.p_flags & PF_W) == 0) path = object.dlpi_name;
  });
  return path.substr(path.rfind('/') + 1);
}

}  // namespace

bool is_preserved(const CUlibraryOption* options, void* const* values, unsigned count) {
  for (unsigned i = 0; i < count; ++i) {
    if (options[i] == CU_LIBRARY_BINARY_IS_PRESERVED && (values == nullptr || values[i] != nullptr)) return true;
  }
  return false;
}

void Modules::add(void* handle, std::shared_ptr<Image> image, CUcontext context) {
  image->context = context;
  const std::scoped_lock lock(mutex_);
  images_[handle] = std::move(image);
  instances_.erase(static_cast<CUmodule>(handle));
}

void Modules::note_data(void* handle, const void* start, CUcontext context, bool lasts) {
  auto image = std::make_shared<Image>(Image{image_at(start), "", ""});
  image->file = file_with(image->bytes.data());
  if (!lasts) image->bytes = image->copy = image->bytes;
  add(handle, image, context);
}

void Modules::note_file(void* handle, const char* path, CUcontext context) {
  auto image = std::make_shared<Image>();
  std::ifstream in(path, std::ios::binary);
  image->copy.assign(std::istreambuf_iterator<char>(in), {});
  image->bytes = image->copy;
  add(handle, image, context);
}

std::shared_ptr<const Image> Modules::forget(void* handle) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(instances_, [&](const auto& each) { return each.second.first == handle; });
  const auto entry = images_.extract(handle);
  return entry ? entry.mapped() : nullptr;
}

void Modules::note_instance(CUmodule module, CUlibrary library) {
  CUcontext context = current_context();
  const std::scoped_lock lock(mutex_);
  images_.erase(module);  // One of a context that has ended.
  instances_[module] = {library, context};
}

std::shared_ptr<const Image> Modules::image_of(void* handle) {
  const std::scoped_lock lock(mutex_);
  const auto found = images_.find(handle);
  return found == images_.end() ? nullptr : found->second;
}

/// The runtime may get a library's module by ways that we do not see.
CUlibrary Modules::search_libraries(CUfunction function) {
  std::vector<CUlibrary> libraries;
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& [handle, image] : images_) {
      if (image->context == nullptr) libraries.push_back(static_cast<CUlibrary>(handle));
    }
  }
  const std::string symbol = symbol_of(function);
  for (CUlibrary library : libraries) {
    CUkernel kernel = nullptr;
    CUfunction found = nullptr;
    if (DRIVER(cuLibraryGetKernel)(&kernel, library, symbol.c_str()) == CUDA_SUCCESS &&
        DRIVER(cuKernelGetFunction)(&found, kernel) == CUDA_SUCCESS && found == function)
      return library;
  }
  return nullptr;
}

Modules::Source Modules::source_of(CUfunction handle) {
  CUmodule module = nullptr;
  if (DRIVER(cuFuncGetModule)(&module, handle) != CUDA_SUCCESS) {
    CUlibrary library = nullptr;
    CALL(cuKernelGetLibrary, &library, reinterpret_cast<CUkernel>(handle));
    return {image_of(library), nullptr};
  }
  if (const std::shared_ptr<const Image> image = image_of(module)) return {image, image->context};
  std::unique_lock lock(mutex_);
  if (!instances_.contains(module)) {
    lock.unlock();
    note_instance(module, search_libraries(handle));
    lock.lock();
  }
  const auto [library, context] = instances_[module];
  lock.unlock();
  return {image_of(library), context};
}

}  // namespace ordito::cuda
