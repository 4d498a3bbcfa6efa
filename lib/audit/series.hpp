// The runs of one operation on one device in one mode. They are compared on the device, and only the first is kept.
#pragma once

#include <functional>

#include "audit/entry.hpp"
#include "device.hpp"

namespace ordito::audit {

/// An operation's output on the host.
struct HostOutput {
  std::vector<float> values;
  std::vector<std::int32_t> faces;
};

/// An operation's output on a device.
class DeviceOutput {
 public:
  DeviceOutput(kernels::Device& device, const kernels::Operation& operation, kernels::Shape shape);

  [[nodiscard]] kernels::OutputView view() const;
  [[nodiscard]] std::size_t bytes() const { return (shape_.size() + (faces_ ? shape_.rows : 0)) * sizeof(float); }
  /// The job, with this as its output.
  [[nodiscard]] kernels::Job receive(kernels::Job job) const;
  [[nodiscard]] HostOutput download() const;

 private:
  kernels::Device* device_;
  kernels::Shape shape_;
  kernels::Memory values_;
  kernels::Memory faces_;
};

struct SeriesPlan {
  kernels::Device& device;
  const kernels::Operation& operation;
  std::size_t runs;
  std::function<kernels::Job(std::size_t run)> job_for;
  const DeviceOutput* exact;  ///< To measure errors against; null if there is no one right answer.
  std::size_t input_bytes;
  bool pictures;
};

struct Series {
  SeriesResult result;
  Json picture;
  HostOutput first;
};

[[nodiscard]] Series run_series(const SeriesPlan& plan);

}  // namespace ordito::audit
