#pragma once

#include "audit/series.hpp"
#include "bench.hpp"
#include "public_call.hpp"

namespace ordito::bench {

/// One operation on one input, resident on one device.
class Case {
 public:
  static constexpr std::size_t kSamples = 1'000'000;

  /// Gives the seconds that some work takes on the device.
  using Clock = double (*)(const std::function<void()>&);

  Case(std::string work, const char* operation, const Input& input, kernels::Device& device, Clock clock = wall_seconds)
      : work_(std::move(work)),
        operation_(kernels::operation_named(operation)),
        clock_(clock),
        on_gpu_(device.info().id != "cpu"),
        resident_(device, input),
        upstream_(audit::random_input(operation_.draws_samples ? 3 * kSamples : 0, 1, 2)),
        resident_upstream_(device, upstream_),
        output_(device, operation_, job_of(resident_, resident_upstream_)) {
    const auto cpu = kernels::open_cpu();
    const kernels::Job job = job_of(audit::Resident(*cpu, input), audit::Resident(*cpu, upstream_));
    const audit::DeviceOutput reference(*cpu, operation_, job);
    cpu->run(operation_, reference.receive(job));
    exact_ = reference.download();
    bytes_ = resident_.bytes() + output_.bytes();
    if (!operation_.on_mesh) bytes_ -= input.index.size() * sizeof(std::int32_t);
  }

  ~Case() { cuda::release_scratch(); }
  Case(const Case&) = delete;
  Case& operator=(const Case&) = delete;

  /// Where the input and the output lie on the device, for a peer.
  [[nodiscard]] kernels::Job where() const { return output_.receive(job_of(resident_, resident_upstream_)); }

  /// Times the public call with the mode on, and requires the bits that the CPU gives.
  void time_exact(int runs, const std::string& method = "ordito", bool validate = false) {
    const double seconds = median_seconds(runs, [&] { return time_call(kernels::Mode::exact, validate); });
    if (output_.download().bytes != exact_.bytes) fail("{}: the bits are not the CPU's", work_);
    print(work_, method, seconds, bytes_);
  }

  /// The same on a GPU, with the faces as a Topology. It is for the sums onto vertices.
  void time_with_topology(int runs, const std::string& work, const Topology& topology) {
    const kernels::Job job = where();
    const kernels::MeshView view = job.mesh_of<float>();
    const Mesh mesh = topology.mesh(std::span(view.vertices, 3 * view.vertex_count));
    const std::span out(job.out_as<float>(), operation_.shape(job).size());
    const auto call = out.size() == view.vertex_count ? cuda::vertex_areas<> : cuda::normals<>;
    const double seconds =
        median_seconds(runs, [&] { return clock_([&] { call(mesh, out, nullptr, {.validate = false}); }); });
    if (output_.download().bytes != exact_.bytes) fail("{}: the bits are not the CPU's", work);
    print(work, "ordito", seconds, bytes_);
    work_ = work;
  }

  void time_ordinary(int runs, const std::string& method) {
    time_peer(runs, method, [&] { return time_call(kernels::Mode::ordinary, false); });
  }

  /// `timed` leaves its result at `where().out`, and returns its seconds.
  void time_peer(int runs, const std::string& method, const std::function<double()>& timed) {
    const double seconds = median_seconds(runs, timed);
    // A float32 running sum picks other faces, so what it draws has no near right answer.
    if (!operation_.draws_samples)
      check_near(work_ + " by " + method, floats_in(output_.download()), floats_in(exact_));
    print(work_, method, seconds, bytes_);
  }

 private:
  static kernels::Job job_of(const audit::Resident& input, const audit::Resident& upstream) {
    kernels::Job job = input.job();
    job.samples = kSamples;
    job.upstream = upstream.job().arrays.values.data;
    return job;
  }

  static std::span<const float> floats_in(const audit::HostOutput& output) {
    return {reinterpret_cast<const float*>(output.bytes.data()), output.size()};
  }

  [[nodiscard]] double time_call(kernels::Mode mode, bool validate) const {
    kernels::Job job = where();
    job.mode = mode;
    return clock_([&] { call_library(operation_, job, on_gpu_, validate); });
  }

  std::string work_;
  const kernels::Operation& operation_;
  Clock clock_;
  bool on_gpu_;
  audit::Resident resident_;
  Input upstream_;
  audit::Resident resident_upstream_;
  audit::DeviceOutput output_;
  audit::HostOutput exact_;
  std::size_t bytes_ = 0;
};

}  // namespace ordito::bench
