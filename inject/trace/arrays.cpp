#include "trace/arrays.hpp"

#include <algorithm>

namespace ordito::inject {
namespace {

std::size_t bytes_of_channel(CUarray_format format) {
  const auto is_within = [&](CUarray_format first, CUarray_format last) { return format >= first && format <= last; };
  const auto is_any = [&](std::initializer_list<CUarray_format> all) { return std::ranges::count(all, format) > 0; };
  if (is_any({CU_AD_FORMAT_UNSIGNED_INT32, CU_AD_FORMAT_SIGNED_INT32, CU_AD_FORMAT_FLOAT})) return 4;
  if (is_any({CU_AD_FORMAT_UNSIGNED_INT16, CU_AD_FORMAT_SIGNED_INT16, CU_AD_FORMAT_HALF}) ||
      is_within(CU_AD_FORMAT_UNORM_INT16X1, CU_AD_FORMAT_UNORM_INT16X4) ||
      is_within(CU_AD_FORMAT_SNORM_INT16X1, CU_AD_FORMAT_SNORM_INT16X4))
    return 2;
  if (is_any({CU_AD_FORMAT_UNSIGNED_INT8, CU_AD_FORMAT_SIGNED_INT8}) ||
      is_within(CU_AD_FORMAT_UNORM_INT8X1, CU_AD_FORMAT_UNORM_INT8X4) ||
      is_within(CU_AD_FORMAT_SNORM_INT8X1, CU_AD_FORMAT_SNORM_INT8X4))
    return 1;
  throw Obstacle("it may write to a surface of a format that cannot be saved");
}

CUDA_MEMCPY3D new_mirror(CUarray array) {
  CUDA_ARRAY3D_DESCRIPTOR shape{};
  CALL(cuArray3DGetDescriptor, &shape, array);
  CUDA_MEMCPY3D copy{};
  copy.srcMemoryType = CU_MEMORYTYPE_ARRAY;
  copy.srcArray = array;
  copy.dstMemoryType = CU_MEMORYTYPE_DEVICE;
  copy.dstPitch = copy.WidthInBytes = shape.Width * shape.NumChannels * bytes_of_channel(shape.Format);
  copy.dstHeight = copy.Height = std::max<std::size_t>(shape.Height, 1);
  copy.Depth = std::max<std::size_t>(shape.Depth, 1);
  CALL(cuMemAlloc, &copy.dstDevice, copy.WidthInBytes * copy.Height * copy.Depth);
  return copy;
}

}  // namespace

void Arrays::forget(CUarray array) {
  const auto gone = mirrors_.extract(array);
  if (!gone || gone.mapped().copy.dstDevice == 0) return;
  map_.remove(gone.mapped().copy.dstDevice);
  DRIVER(cuMemFree)(gone.mapped().copy.dstDevice);
}

void Arrays::forget_context(CUcontext context) {
  std::erase_if(mirrors_, [&](const auto& each) { return each.second.context == context; });
}

void Arrays::to_mirrors(CUstream stream) {
  for (auto& [array, mirror] : mirrors_) {
    if (mirror.context != cuda::current_context()) continue;
    CUDA_MEMCPY3D& copy = mirror.copy;
    if (copy.dstDevice == 0) {
      const CUdevice device = cuda::current_device();
      copy = new_mirror(array);
      map_.add({{copy.dstDevice, copy.WidthInBytes * copy.Height * copy.Depth},
                replay::Memory::device,
                device,
                mirror.context});
    }
    CALL(cuMemcpy3DAsync, &copy, stream);
  }
}

void Arrays::from_mirrors(CUstream stream) const {
  for (const auto& [array, mirror] : mirrors_) {
    if (mirror.context != cuda::current_context()) continue;
    CUDA_MEMCPY3D back = mirror.copy;
    std::swap(back.srcMemoryType, back.dstMemoryType);
    std::swap(back.srcArray, back.dstArray);
    std::swap(back.srcDevice, back.dstDevice);
    std::swap(back.srcPitch, back.dstPitch);
    std::swap(back.srcHeight, back.dstHeight);
    CALL(cuMemcpy3DAsync, &back, stream);
  }
}

}  // namespace ordito::inject
