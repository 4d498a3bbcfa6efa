// Where the operations meet a back end. Each back end instantiates this once.
#pragma once

#include "device.hpp"
#include "mesh/checks.hpp"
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
    if (!job.on_arrays) return validate_mesh(operation, job);
    if (&operation == &Scatter::kInfo) check_index(backend_, job.arrays);
  }

  void start(const Task& task) override {
    [[maybe_unused]] const auto scope = backend_.enter();
    if (const auto* const own = std::get_if<LibraryJob>(&task)) return backend_.start(*own);
    const auto& [operation, job] = std::get<OperationJob>(task);
    if (!job.on_arrays) return start_on_mesh(*operation, job);
    if (operation == &Scatter::kInfo) return start_scatter(job);
    Operations::run(*operation, backend_, job);
  }

  double run(const Operation& operation, const Job& job) override {
    [[maybe_unused]] const auto scope = backend_.enter();
    return backend_.time([&] { Operations::run(operation, backend_, job); });
  }

  Difference compare(OutputView output, OutputView reference, Shape shape) override {
    [[maybe_unused]] const auto scope = backend_.enter();
    return reduce_to_host(backend_, shape.rows, RowDifference{output, reference, shape.columns}, JoinDifferences{});
  }

  u64 widen(OutputView output, Range* ranges, std::size_t count, bool first) override {
    [[maybe_unused]] const auto scope = backend_.enter();
    return reduce_to_host(backend_, count, WidenRange{output, ranges, first}, Larger{});
  }

  u64 unreachable_faces(const Job& job) override {
    [[maybe_unused]] const auto scope = backend_.enter();
    return with_dtype(job.dtype, [&]<class T>(T /*type*/) {
      return job.mode == Mode::exact ? count_unreachable<Mode::exact>(job.mesh_of<T>())
                                     : count_unreachable<Mode::ordinary>(job.mesh_of<T>());
    });
  }

 private:
  /// The kernels check the index as they read it. Only a fault is looked for again, to name it.
  void start_scatter(Job job) {
    const bool waits = job.checking == Checking::waits || !Backend::kIsGpu;
    const bool checks_first =
        waits && (job.arrays.slots() == 0 || (job.arrays.accumulate && !sorts(backend_, job.arrays, job.mode)));
    if (checks_first) check_index(backend_, job.arrays);
    const bool checks_along = waits && !checks_first;
    if constexpr (Backend::kIsGpu) {
      if (job.checking == Checking::asserts) {
        job.fault = backend_.fatal_fault_flag();
        Operations::run(Scatter::kInfo, backend_, job);
        return backend_.assert_no_fault();
      }
    }
    job.fault = backend_.fault_flag(checks_along);
    Operations::run(Scatter::kInfo, backend_, job);
    if (checks_along && backend_.saw_fault()) check_index(backend_, job.arrays);
  }

  /// So do those for a mesh on a GPU.
  void start_on_mesh(const Operation& operation, Job job) {
    narrow_faces(backend_, job.mesh);
    const bool checks = job.checking != Checking::none;
    if constexpr (Backend::kIsGpu) {
      if (checks && job.mesh.vertex_count > 0) return start_and_check(operation, job);
    }
    if (checks) validate_mesh(operation, job);
    Operations::run(operation, backend_, job);
  }

  void start_and_check(const Operation& operation, const Job& job) {
    Job watched = job;
    watched.fault = backend_.fault_flag(true);
    with_dtype(job.dtype, [&]<class T>(T /*type*/) {
      const std::size_t items = divide_up(3 * job.mesh.vertex_count, CheckCoordinates<T>::kEach);
      backend_.for_each(items, CheckCoordinates<T>{watched.mesh_of<T>(), items});
    });
    Operations::run(operation, backend_, watched);
    if (backend_.saw_fault()) validate_mesh(operation, job);
  }

  void validate_mesh(const Operation& operation, const Job& job) {
    check_faces(backend_, job.mesh);
    with_dtype(job.dtype, [&]<class T>(T /*type*/) { validate_vertices(operation, job.mesh_of<T>()); });
  }

  template <class T>
  void validate_vertices(const Operation& operation, const MeshOf<T>& mesh) {
    check_coordinates(backend_, mesh);
    if (!operation.draws_samples) return;
    const auto largest = bit_cast<double>(reduce_to_host(backend_, mesh.face_count, WeightBits<T>{mesh}, Larger{}));
    if (largest == 0) throw BadInput("every face has zero area, so there is no surface to sample");
    if (!is_finite(largest)) throw BadInput("a face is too large to sample: the square of its area overflows float64");
  }

  template <Mode kMode, class T>
  u64 count_unreachable(const MeshOf<T>& mesh) {
    const IsUnreachable<T, kMode> is_unreachable{mesh, FacePicker<T, kMode>::build(backend_, mesh, 0)};
    return reduce_to_host(backend_, mesh.face_count, is_unreachable, Plus{});
  }

  Backend backend_;
};

}  // namespace ordito::kernels
