#pragma once

#include "audit/series.hpp"
#include "base/digest.hpp"
#include "bench.hpp"

namespace ordito::bench {

/// One operation on one input, resident on one device.
class Case {
 public:
  static constexpr std::size_t kSamples = 1'000'000;

  Case(std::string work, const char* operation, const Input& input, kernels::Device& device)
      : work_(std::move(work)),
        operation_(kernels::operation_named(operation)),
        device_(device),
        resident_(device, input),
        output_(device, operation_, operation_.shape(job(kernels::Mode::exact))) {
    const auto cpu = kernels::open_cpu();
    const audit::Resident on_host(*cpu, input);
    const audit::DeviceOutput reference(*cpu, operation_, operation_.shape(job(kernels::Mode::exact)));
    kernels::Job host_job = on_host.job();
    host_job.samples = kSamples;
    cpu->run(operation_, reference.receive(host_job));
    exact_ = reference.download().values;
    // An unindexed sum does not read the index.
    bytes_ = (operation_.on_mesh ? resident_.bytes() : input.values.size() * sizeof(float)) + output_.bytes();
    device_.release_scratch();
  }

  /// Where the input and the output lie on the device, for a peer.
  [[nodiscard]] kernels::Job where() const { return output_.receive(job(kernels::Mode::ordinary)); }

  /// Times the mode on, and requires the bits that the CPU gives.
  void time_exact(int runs, const std::string& method = "ordito") {
    const double seconds =
        median_seconds(runs, [&] { return device_.run(operation_, output_.receive(job(kernels::Mode::exact))); });
    if (bytes_of(output_.download().values) != bytes_of(exact_)) fail("{}: the bits are not the CPU's", work_);
    print(work_, method, seconds, bytes_);
  }

  void time_ordinary(int runs, const std::string& method) {
    time_peer(runs, method, [&] { return device_.run(operation_, where()); });
  }

  /// `timed` leaves its result at `where().out`, and returns its seconds.
  void time_peer(int runs, const std::string& method, const std::function<double()>& timed) {
    const double seconds = median_seconds(runs, timed);
    // A float32 running sum picks other faces, so what it draws has no near right answer.
    if (!operation_.draws_samples) check_near(work_ + " by " + method, output_.download().values, exact_);
    print(work_, method, seconds, bytes_);
  }

 private:
  [[nodiscard]] kernels::Job job(kernels::Mode mode) const {
    kernels::Job result = resident_.job();
    result.samples = kSamples;
    result.mode = mode;
    return result;
  }

  std::string work_;
  const kernels::Operation& operation_;
  kernels::Device& device_;
  audit::Resident resident_;
  audit::DeviceOutput output_;
  std::vector<float> exact_;
  std::size_t bytes_ = 0;
};

}  // namespace ordito::bench
