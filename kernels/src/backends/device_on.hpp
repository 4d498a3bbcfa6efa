// Where the operations meet a back end. Each back end instantiates this once.
#pragma once

#include "device.hpp"
#include "operations/inspect.hpp"
#include "operations/list.hpp"

namespace ordito::kernels {

template <class Backend>
class DeviceOn final : public Device {
 public:
  template <class... Arguments>
  explicit DeviceOn(Arguments... arguments) : backend_(arguments...) {}

  Backend& backend() { return backend_; }

  [[nodiscard]] DeviceInfo info() const override { return backend_.info(); }
  Memory allocate(std::size_t bytes) override { return backend_.allocate(bytes); }
  Memory upload(std::span<const std::byte> bytes) override { return backend_.upload(bytes); }
  void download(const void* from, std::span<std::byte> to) override { backend_.download(from, to); }
  [[nodiscard]] std::size_t scratch_bytes() const override { return backend_.scratch_bytes(); }
  void release_scratch() override { backend_.release_scratch(); }

  void validate(const Operation& operation, const Job& job) override {
    [[maybe_unused]] const auto scope = backend_.enter();
    const Job::Mesh& mesh = job.mesh;
    if (job.on_arrays) {
      if (job.arrays.index == nullptr) return;
      if (const u64 fault = reduce(job.arrays.rows, IndexFault{job.arrays.index, job.arrays.groups}, Larger{})) {
        throw BadIndex("index " + std::to_string(~fault) + " is " + std::to_string(fetch(job.arrays.index + ~fault)) +
                       ", but there are " + std::to_string(job.arrays.groups) + " groups");
      }
      return;
    }
    if (const u64 fault = reduce(3 * mesh.face_count, IndexFault{mesh.faces, mesh.vertex_count}, Larger{})) {
      throw BadIndex("face " + std::to_string(~fault / 3) + " uses vertex " +
                     std::to_string(fetch(mesh.faces + ~fault)) + ", but there are " +
                     std::to_string(mesh.vertex_count) + " vertices");
    }
    with_dtype(job.dtype, [&]<class T>(T /*type*/) { validate_vertices(operation, job.mesh_of<T>()); });
  }

  void start(const Operation& operation, const Job& job) override {
    [[maybe_unused]] const auto scope = backend_.enter();
    Operations::run(operation, backend_, job);
  }

  double run(const Operation& operation, const Job& job) override {
    [[maybe_unused]] const auto scope = backend_.enter();
    return backend_.time([&] { Operations::run(operation, backend_, job); });
  }

  Difference compare(OutputView output, OutputView reference, Shape shape) override {
    [[maybe_unused]] const auto scope = backend_.enter();
    return reduce(shape.rows, RowDifference{output, reference, shape.columns}, JoinDifferences{});
  }

  u64 widen(OutputView output, Range* ranges, std::size_t count, bool first) override {
    [[maybe_unused]] const auto scope = backend_.enter();
    return reduce(count, WidenRange{output, ranges, first}, Larger{});
  }

  u64 unreachable_faces(const Job& job) override {
    [[maybe_unused]] const auto scope = backend_.enter();
    return with_dtype(job.dtype, [&]<class T>(T /*type*/) {
      return job.mode == Mode::exact ? count_unreachable<Mode::exact>(job.mesh_of<T>())
                                     : count_unreachable<Mode::ordinary>(job.mesh_of<T>());
    });
  }

 private:
  template <class T>
  void validate_vertices(const Operation& operation, const MeshOf<T>& mesh) {
    if (const u64 fault = reduce(3 * mesh.vertex_count, CoordinateFault<T>{mesh.vertices}, Larger{})) {
      throw BadInput("vertex " + std::to_string(~fault / 3) + " has a coordinate that is not finite");
    }
    if (!operation.draws_samples) return;
    const auto largest = bit_cast<double>(reduce(mesh.face_count, WeightBits<T>{mesh}, Larger{}));
    if (largest == 0) throw BadInput("every face has zero area, so there is no surface to sample");
    if (!is_finite(largest)) throw BadInput("a face is too large to sample: the square of its area overflows float64");
  }

  template <Mode kMode, class T>
  u64 count_unreachable(const MeshOf<T>& mesh) {
    const IsUnreachable<T, kMode> is_unreachable{mesh, FacePicker<T, kMode>::build(backend_, mesh, 0)};
    return reduce(mesh.face_count, is_unreachable, Plus{});
  }

  template <class T>
  T fetch(const T* from) {
    T value{};
    backend_.download(from, std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }

  template <class F, class Join>
  auto reduce(std::size_t count, F f, Join join) -> decltype(f(0)) {
    auto* result = backend_.template scratch<decltype(f(0))>(1);
    backend_.reduce(count, f, join, result);
    return fetch(result);
  }

  Backend backend_;
};

}  // namespace ordito::kernels
