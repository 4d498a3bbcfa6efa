// The runs of one operation on one device in one mode. They are compared on the device, and only the first is kept.
#pragma once

#include <functional>

#include "audit/entry.hpp"
#include "device.hpp"

namespace ordito::audit {

/// An operation's output on the host.
struct HostOutput {
  kernels::Dtype dtype = kernels::Dtype::float32;
  std::string bytes;
  std::vector<std::int32_t> faces;

  [[nodiscard]] std::size_t size() const { return bytes.size() / size_of(dtype); }
  [[nodiscard]] double operator[](std::size_t i) const;
};

/// An operation's output on a device.
class DeviceOutput {
 public:
  DeviceOutput(kernels::Device& device, const kernels::Operation& operation, const kernels::Job& job);

  [[nodiscard]] kernels::OutputView view() const;
  [[nodiscard]] std::size_t bytes() const {
    return shape_.size() * size_of(dtype_) + (faces_ ? shape_.rows : 0) * sizeof(std::int32_t);
  }
  /// The job, with this as its output.
  [[nodiscard]] kernels::Job receive(kernels::Job job) const;
  [[nodiscard]] HostOutput download() const;

 private:
  kernels::Device* device_;
  kernels::Dtype dtype_;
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
  const Frame* picture;  ///< Null if none is wanted.
};

struct Series {
  SeriesResult result;
  Json picture;
  HostOutput first;
};

[[nodiscard]] Series run_series(const SeriesPlan& plan);

}  // namespace ordito::audit
