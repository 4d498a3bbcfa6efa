// `sum` and `scatter` for float16, bfloat16 and float64 and for int64 indices, and forms that add into their output.
//
// They take vectors, arrays and spans, and are exact whatever the mode. Float32 with int32 indices, and braced
// arguments, go to the functions of <ordito/ordito.hpp> and <ordito/cuda.hpp>.
#pragma once

#include <ordito/ordito.h>

#include <ordito/cuda.hpp>
#include <type_traits>

struct __half;         // NOLINT(bugprone-reserved-identifier): CUDA's own
struct __nv_bfloat16;  // NOLINT(bugprone-reserved-identifier)

namespace ordito {

/// The bits of the 16-bit types, for code without CUDA's.
struct Float16 {
  std::uint16_t bits;
};

struct Bfloat16 {
  std::uint16_t bits;
};

/// The ordito_type of T, or -1. Specialise it for your own half-precision types.
template <class T>
inline constexpr int kTypeOf = std::is_same_v<T, Float16> || std::is_same_v<T, __half>           ? ORDITO_FLOAT16
                               : std::is_same_v<T, Bfloat16> || std::is_same_v<T, __nv_bfloat16> ? ORDITO_BFLOAT16
                               : std::is_same_v<T, float>                                        ? ORDITO_FLOAT32
                               : std::is_same_v<T, double>                                       ? ORDITO_FLOAT64
                               : std::is_same_v<T, int>                                          ? ORDITO_INT32
                               : std::is_same_v<T, long> || std::is_same_v<T, long long>         ? ORDITO_INT64
                                                                                                 : -1;

namespace detail {

template <class Range>
using Element = std::remove_cvref_t<decltype(*std::data(std::declval<Range&>()))>;

template <class Range>
concept Floats = kTypeOf<Element<Range>>
>= ORDITO_FLOAT16&& kTypeOf<Element<Range>> <= ORDITO_FLOAT64;

template <class Values, class Index>
concept Plain = kTypeOf<Element<Values>>
== ORDITO_FLOAT32&& kTypeOf<Element<Index>> == ORDITO_INT32;

template <class Range>
ordito_array column(const Range& range) {
  static_assert(kTypeOf<Element<Range>> >= 0);
  return {const_cast<Element<Range>*>(std::data(range)),
          kTypeOf<Element<Range>>,
          static_cast<std::int64_t>(std::size(range)),
          1,
          1,
          1};
}

template <class Range>
ordito_array output(Range& range) {
  static_assert(!std::is_const_v<std::remove_pointer_t<decltype(std::data(range))>>, "the sums must be writable");
  return column(range);
}

// The arrays have one column each. `flags` are those of ordito_call.
ORDITO_API void sum(const ordito_array& values, void* sum, std::uint32_t flags, cuda::Stream stream = nullptr);
ORDITO_API void scatter(ordito_array values, const ordito_array& index, ordito_array sums, std::uint32_t flags,
                        const Options& options, cuda::Stream stream = nullptr);

}  // namespace detail

template <detail::Floats Values>
requires(kTypeOf<detail::Element<Values>> != ORDITO_FLOAT32)
    [[nodiscard]] detail::Element<Values> sum(const Values& values) {
  detail::Element<Values> result{};
  detail::sum(detail::column(values), &result, 0);
  return result;
}

template <detail::Floats Values, class Index, detail::Floats Sums>
requires(!detail::Plain<Values, Index>) void scatter(const Values& values, const Index& index, Sums&& sums,
                                                     const Options& options = {}) {
  detail::scatter(detail::column(values), detail::column(index), detail::output(sums), 0, options);
}

/// The old value counts as one more term.
template <detail::Floats Values>
void sum_into(const Values& values, detail::Element<Values>& sum) {
  detail::sum(detail::column(values), &sum, ORDITO_ACCUMULATE);
}

/// The old values count as one more term each. After a bad index they are as they were.
template <detail::Floats Values, class Index, detail::Floats Sums>
void scatter_into(const Values& values, const Index& index, Sums&& sums, const Options& options = {}) {
  detail::scatter(detail::column(values), detail::column(index), detail::output(sums), ORDITO_ACCUMULATE, options);
}

namespace cuda {

template <detail::Floats Values>
requires(kTypeOf<detail::Element<Values>> != ORDITO_FLOAT32) void sum(const Values& values,
                                                                      detail::Element<Values>* sum, Stream stream) {
  detail::sum(detail::column(values), sum, ORDITO_ON_CUDA, stream);
}

template <detail::Floats Values, class Index, detail::Floats Sums>
requires(!detail::Plain<Values, Index>) void scatter(const Values& values, const Index& index, Sums&& sums,
                                                     Stream stream, const Options& options = {}) {
  detail::scatter(detail::column(values), detail::column(index), detail::output(sums), ORDITO_ON_CUDA, options, stream);
}

template <detail::Floats Values>
void sum_into(const Values& values, detail::Element<Values>* sum, Stream stream) {
  detail::sum(detail::column(values), sum, ORDITO_ON_CUDA | ORDITO_ACCUMULATE, stream);
}

template <detail::Floats Values, class Index, detail::Floats Sums>
void scatter_into(const Values& values, const Index& index, Sums&& sums, Stream stream, const Options& options = {}) {
  detail::scatter(detail::column(values), detail::column(index), detail::output(sums),
                  ORDITO_ON_CUDA | ORDITO_ACCUMULATE, options, stream);
}

}  // namespace cuda
}  // namespace ordito
