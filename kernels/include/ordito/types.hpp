// What the functions of <ordito/ordito.hpp> and <ordito/cuda.hpp> take and throw, and the mode.
#pragma once

#include <ordito/ordito.h>

#include <cstdint>
#include <optional>
#include <span>
#include <stdexcept>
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

/// Bad input, an absent device or a failed CUDA call. The message says which.
class ORDITO_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A triangle mesh that the caller owns, of float or double and of 32- or 64-bit integers. Results have the type T.
template <class T, class Index = std::int32_t>
struct BasicMesh {
  std::span<const T> vertices;                ///< x, y and z of each vertex; finite.
  std::span<const Index> faces;               ///< Three vertex numbers for each face, counted from 0.
  const ordito_topology* topology = nullptr;  ///< Set by Topology::mesh.
};

using Mesh = BasicMesh<float>;

/// Settings of one call.
struct Options {
  /// Overrides the scope's and the process's mode.
  std::optional<bool> deterministic = std::nullopt;
  /// Checks indices and coordinates; after an error the output is unspecified. Without it, bad input is undefined.
  bool validate = true;
};

/// The mode of the calling thread: its innermost scope's, or else the process's, which starts as on.
[[nodiscard]] inline bool deterministic() {
  const int own = ordito_scopes_of_thread()->mode;
  return (own >= 0 ? own : ordito_mode_of_process()) != 0;
}

/// Sets the process's mode. With it off, operations are ordinary floating-point code.
inline void set_deterministic(bool on) { ordito_set_mode_of_process(on ? 1 : 0); }

/// Changes the mode of the calling thread, and restores it on leaving the scope.
class DeterministicScope {
 public:
  explicit DeterministicScope(bool on) { ordito_scopes_of_thread()->mode = on ? 1 : 0; }
  ~DeterministicScope() { ordito_scopes_of_thread()->mode = outer_; }
  DeterministicScope(const DeterministicScope&) = delete;
  DeterministicScope& operator=(const DeterministicScope&) = delete;

 private:
  std::int32_t outer_ = ordito_scopes_of_thread()->mode;
};

/// Of a vector, an array or a span.
template <class Range>
using Element = std::remove_cvref_t<decltype(*std::data(std::declval<Range&>()))>;

/// A span whose type follows from the mesh, so that a vector or braces can stand for it.
template <class T>
using SpanOf = std::span<std::type_identity_t<T>>;

}  // namespace ordito
