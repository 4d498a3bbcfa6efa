// The C functions. Each checks its arrays, describes itself as an ArrayJob, and turns what is thrown into a status.
#include <array>
#include <cstdio>

#include "arrays.hpp"
#include "job.hpp"

namespace ordito {
namespace {

struct BadArgument : Error {
  using Error::Error;
};

thread_local std::array<char, 256> last_error;

void require(bool holds, const char* message) {
  if (!holds) throw BadArgument(message);
}

const ordito_array& checked(const ordito_array* array, ordito_type first, ordito_type last, const char* wrong_type) {
  constexpr std::array<std::uintptr_t, 6> kSizes{2, 2, 4, 8, 4, 8};
  constexpr auto kMost = static_cast<std::int64_t>(kernels::kMaxValues);
  require(array != nullptr, "an array is a null pointer");
  require(array->type >= first && array->type <= last, wrong_type);
  require(array->rows >= 0 && array->columns >= 0, "an array has a negative size");
  require(array->rows <= kMost && array->columns <= kMost && array->rows * array->columns <= kMost,
          "there are over 2 billion values");
  require(array->data != nullptr || array->rows * array->columns == 0, "an array's data is a null pointer");
  require(reinterpret_cast<std::uintptr_t>(array->data) % kSizes[array->type] == 0,
          "an array is not aligned to its elements");
  return *array;
}

const ordito_array& checked_floats(const ordito_array* array) {
  return checked(array, ORDITO_FLOAT16, ORDITO_FLOAT64, "values and sums must have a floating-point type");
}

void run(kernels::ArrayJob job, const ordito_call& call) {
  require((call.flags & ~(ORDITO_ON_CUDA | ORDITO_ACCUMULATE | ORDITO_UNCHECKED)) == 0, "a flag is unknown");
  job.accumulate = (call.flags & ORDITO_ACCUMULATE) != 0;
  job.validate = (call.flags & ORDITO_UNCHECKED) == 0;
  if ((call.flags & ORDITO_ON_CUDA) == 0) return kernels::run_on_host(job);
  const kernels::Lender lender = [&call](std::size_t bytes) {
    void* memory = call.allocate(bytes, call.user);
    if (memory == nullptr)
      throw kernels::OutOfMemory("the caller's allocator refused " + std::to_string(bytes) + " bytes");
    return memory;
  };
  kernels::start_on_stream(job, static_cast<cuda::Stream>(call.stream), call.allocate != nullptr ? lender : nullptr);
}

template <class Describe>
ordito_status status_of(const ordito_call* call, const Describe& describe) noexcept {
  try {
    run(describe(), call != nullptr ? *call : ordito_call{});
    return ORDITO_OK;
  } catch (const std::exception& error) {
    std::snprintf(last_error.data(), last_error.size(), "%s", error.what());
    if (dynamic_cast<const BadArgument*>(&error) != nullptr) return ORDITO_BAD_ARGUMENT;
    if (dynamic_cast<const kernels::BadIndex*>(&error) != nullptr) return ORDITO_BAD_INDEX;
    const bool is_full = dynamic_cast<const kernels::OutOfMemory*>(&error) != nullptr ||
                         dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
    return is_full ? ORDITO_OUT_OF_MEMORY : ORDITO_DEVICE_ERROR;
  }
}

}  // namespace
}  // namespace ordito

using namespace ordito;

ordito_status ordito_sum(const ordito_array* values, void* sum, const ordito_call* call) {
  return status_of(call, [&] {
    const ordito_array out{sum, checked_floats(values).type, 1, 1, 1, 1};
    return kernels::ArrayJob{*values, std::nullopt, checked_floats(&out)};
  });
}

ordito_status ordito_scatter(const ordito_array* values, const ordito_array* index, const ordito_array* sums,
                             const ordito_call* call) {
  return status_of(call, [&] {
    const kernels::ArrayJob job{checked_floats(values),
                                checked(index, ORDITO_INT32, ORDITO_INT64, "the index must be of int32 or int64"),
                                checked_floats(sums)};
    require(index->rows == values->rows && index->columns == 1, "values must have a row for each index");
    require(sums->columns == values->columns, "sums must have as many columns as values");
    require(sums->type == values->type, "sums must have the type of values");
    require((sums->rows <= 1 || sums->row_stride != 0) && (sums->columns <= 1 || sums->column_stride != 0),
            "the sums overlap each other");
    return job;
  });
}

const char* ordito_last_error() { return last_error.data(); }
