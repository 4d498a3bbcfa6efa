// From C++'s ranges, options and exceptions to the C interface. Nothing here is for users.
#pragma once

#include <ordito/ordito.h>

#include <exception>
#include <functional>
#include <ordito/types.hpp>
#include <string>
#include <utility>

namespace ordito::detail {

/// A ScratchScope's. What it throws cannot pass through C, and is thrown again afterwards.
struct Allocator {
  std::function<void*(std::size_t)> allocate;
  std::exception_ptr thrown = {};

  static void* from_c(std::size_t bytes, void* self) noexcept {
    try {
      return static_cast<Allocator*>(self)->allocate(bytes);
    } catch (...) {
      static_cast<Allocator*>(self)->thrown = std::current_exception();
      return nullptr;
    }
  }
};

inline void require(bool holds, const char* operation, const char* message) {
  if (!holds) throw Error(std::string("ordito::") + operation + ": " + message);
}

/// Where and how a call runs.
class Call {
 public:
  explicit Call(const Options& options, std::uint32_t flags = 0, void* stream = nullptr)
      : allocator_(static_cast<Allocator*>(ordito_scopes_of_thread()->allocator)),
        call_{flags, stream, allocator_ != nullptr && allocator_->allocate ? Allocator::from_c : nullptr, allocator_} {
    if (!options.validate) call_.flags |= ORDITO_UNCHECKED;
    if (!options.deterministic.value_or(deterministic())) call_.flags |= ORDITO_ORDINARY;
  }

  template <class Values, class T>
  void sum(const Values& values, T* out) {
    const ordito_array terms = rows_of(values, 1);
    check(ordito_sum(&terms, out, &call_));
  }

  template <class Values, class Index, class Sums>
  void scatter(const Values& values, const Index& index, Sums& sums) {
    static_assert(!std::is_const_v<std::remove_pointer_t<decltype(std::data(sums))>>, "the sums must be writable");
    const std::size_t columns = std::size(index) == 0 ? 1 : std::size(values) / std::size(index);
    require(columns > 0 && columns * std::size(index) == std::size(values), "scatter",
            "values must have a row for each index");
    require(std::size(sums) % columns == 0, "scatter", "sums must have as many columns as values");
    const ordito_array arrays[] = {rows_of(values, columns), rows_of(index, 1), rows_of(sums, columns)};
    check(ordito_scatter(&arrays[0], &arrays[1], &arrays[2], &call_));
  }

  template <class Values, class Sums>
  void cumsum(const Values& values, Sums& sums) {
    static_assert(std::is_same_v<Element<Values>, std::remove_pointer_t<decltype(std::data(sums))>>,
                  "the sums must be writable, and have the type of the values");
    require(std::size(sums) == std::size(values), "cumsum", "there must be a sum for each value");
    const ordito_array terms = rows_of(values, 1);
    check(ordito_cumsum(&terms, std::data(sums), &call_));
  }

  template <class Faces>
  ordito_topology make_topology(const Faces& faces, std::size_t vertex_count, std::span<std::int32_t> words) {
    ordito_mesh plain = plain_mesh("Topology", BasicMesh<float, Element<Faces>>{{}, faces});
    plain.vertex_count = static_cast<std::int64_t>(vertex_count);
    require(words.size() >= 2 * std::size(faces) + vertex_count, "Topology", "its memory is too small");
    ordito_topology topology{};
    check(ordito_make_topology(&plain, words.data(), &topology, &call_));
    return topology;
  }

  /// The result of the operation has `size` values.
  template <class T, class Index>
  void backward(decltype(&ordito_volume_backward) function, const char* name, const BasicMesh<T, Index>& mesh,
                std::span<const T> upstream, std::size_t size, std::span<T> gradient) {
    const ordito_mesh plain = plain_mesh(name, mesh);
    require(upstream.size() == size, name, "upstream has the wrong size");
    require(gradient.size() == mesh.vertices.size(), name, "the output has the wrong size");
    check(function(&plain, upstream.data(), gradient.data(), &call_));
  }

  /// `function` writes `size` values.
  template <class T, class Index>
  void measure(decltype(&ordito_volume) function, const char* name, const BasicMesh<T, Index>& mesh, std::span<T> out,
               std::size_t size) {
    const ordito_mesh plain = plain_mesh(name, mesh);
    require(out.size() == size, name, "the output has the wrong size");
    check(function(&plain, out.data(), &call_));
  }

  template <class T, class Index>
  void sample(const BasicMesh<T, Index>& mesh, std::uint64_t seed, std::span<T> points, std::span<std::int32_t> faces) {
    const ordito_mesh plain = plain_mesh("sample", mesh);
    require(points.size() % 3 == 0, "sample", "the output has the wrong size");
    require(faces.empty() || 3 * faces.size() == points.size(), "sample", "faces must be empty or have one a sample");
    check(ordito_sample(&plain, seed, std::ssize(points) / 3, points.data(), faces.empty() ? nullptr : faces.data(),
                        &call_));
  }

  template <class T, class Index>
  void gradient(const BasicMesh<T, Index>& mesh, std::uint64_t seed, std::span<const T> upstream, std::span<T> out) {
    const ordito_mesh plain = plain_mesh("gradient", mesh);
    require(upstream.size() % 3 == 0, "gradient", "upstream must have three floats a sample");
    require(out.size() == mesh.vertices.size(), "gradient", "the output has the wrong size");
    check(ordito_gradient(&plain, seed, std::ssize(upstream) / 3, upstream.data(), out.data(), &call_));
  }

  void check(ordito_status status) const {
    if (allocator_ != nullptr && allocator_->thrown) std::rethrow_exception(std::exchange(allocator_->thrown, {}));
    if (status != ORDITO_OK) throw Error(ordito_last_error());
  }

 private:
  template <class Range>
  static ordito_array rows_of(const Range& range, std::size_t columns) {
    static_assert(kTypeOf<Element<Range>> >= 0);
    const auto width = static_cast<std::int64_t>(columns);
    return {const_cast<Element<Range>*>(std::data(range)),
            kTypeOf<Element<Range>>,
            static_cast<std::int64_t>(std::size(range) / columns),
            width,
            width,
            1};
  }

  template <class T, class Index>
  ordito_mesh plain_mesh(const char* name, const BasicMesh<T, Index>& mesh) {
    static_assert(kTypeOf<Index> == ORDITO_INT32 || kTypeOf<Index> == ORDITO_INT64);
    require(mesh.vertices.size() % 3 == 0, name, "the vertices must have three floats each");
    require(mesh.faces.size() % 3 == 0, name, "the faces must have three indices each");
    const void* faces = mesh.faces.data();
    if (kTypeOf<Index> == ORDITO_INT64) call_.flags |= ORDITO_INT64_FACES;
    if (mesh.topology != nullptr) {
      call_.flags |= ORDITO_TOPOLOGY;
      faces = mesh.topology;
    }
    return {mesh.vertices.data(), static_cast<const std::int32_t*>(faces), std::ssize(mesh.vertices) / 3,
            std::ssize(mesh.faces) / 3, kTypeOf<T>};
  }

  Allocator* allocator_;
  ordito_call call_;
};

}  // namespace ordito::detail
