// A place where operations run, as the tool and the public API see it.
#pragma once

#include <memory>
#include <ordito/cuda.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ordito/exact/detail/float_bits.hpp"
#include "task.hpp"

namespace ordito::kernels {

[[nodiscard]] std::span<const Operation* const> operations();

/// Throws, naming the operations, if there is none of that name.
[[nodiscard]] const Operation& operation_named(std::string_view name);

struct DeviceInfo {
  std::string id;    ///< cpu, sim or cuda:N
  std::string name;  ///< The hardware.
  bool simulated = false;
  bool ordinary_repeats = false;  ///< Whether results repeat even with the mode off.
  std::vector<std::pair<std::string, std::string>> details = {};

  bool operator==(const DeviceInfo&) const = default;
};

/// How one output differs from another of the same shape.
struct Difference {
  u64 moved_rows;      ///< Rows whose bits differ.
  u64 moved_faces;     ///< Samples that lie on another face.
  u64 ulps;            ///< The most steps between two values. NaNs are left out.
  double distance;     ///< The longest Euclidean distance between two rows.
  u64 fingerprint[2];  ///< A hash of the first output alone.
};

struct Range {
  double low, high;
};

struct OutputView {
  Dtype dtype;
  const void* values;
  const i32* faces;  ///< May be null.

  [[nodiscard]] ORDITO_HD double operator[](std::size_t i) const {
    return dtype == Dtype::float64 ? static_cast<const double*>(values)[i] : static_cast<const float*>(values)[i];
  }

  [[nodiscard]] ORDITO_HD u64 bits(std::size_t i) const {
    return dtype == Dtype::float64 ? static_cast<const u64*>(values)[i] : static_cast<const u32*>(values)[i];
  }

  /// The steps of its type between two of its values.
  [[nodiscard]] ORDITO_HD u64 steps(double a, double b) const {
    return dtype == Dtype::float64 ? ulps_between(a, b) : ulps_between(static_cast<float>(a), static_cast<float>(b));
  }
};

/// Memory on a device. It must be released before the device is.
using Memory = std::shared_ptr<void>;

/// One thread uses a Device at a time.
class Device {
 public:
  virtual ~Device() = default;

  [[nodiscard]] virtual DeviceInfo info() const = 0;

  [[nodiscard]] virtual Memory allocate(std::size_t bytes) = 0;
  /// A device that works on host memory does not copy, so `bytes` must outlive the result.
  [[nodiscard]] virtual Memory upload(std::span<const std::byte> bytes) = 0;
  virtual void download(const void* from, std::span<std::byte> to) = 0;

  /// Throws, naming the first bad element, unless the job's input is what the operation requires.
  virtual void validate(const Operation& operation, const Job& job) = 0;
  /// Starts the task, with the checks that it asks for. On a GPU it may return before the work is done.
  virtual void start(const Task& task) = 0;
  /// Runs the operation, and returns the seconds that it took on the device.
  virtual double run(const Operation& operation, const Job& job) = 0;

  [[nodiscard]] virtual Difference compare(OutputView output, OutputView reference, Shape shape) = 0;
  /// Widens each value's range, which starts anew if `first`, to hold the output's. Gives the widest range in ULPs.
  virtual u64 widen(OutputView output, Range* ranges, std::size_t count, bool first) = 0;
  /// Counts the faces that have area, yet no width in the running sum that `sample` searches.
  [[nodiscard]] virtual u64 unreachable_faces(const Job& job) = 0;

  /// The working memory that runs have needed since the last `release_scratch`.
  [[nodiscard]] virtual std::size_t scratch_bytes() const = 0;
  virtual void release_scratch() = 0;
};

[[nodiscard]] std::unique_ptr<Device> open_cpu();
/// Runs the GPU's blocks on the CPU. Each run has another arrival order, and `arrival_seed` replays the series.
[[nodiscard]] std::unique_ptr<Device> open_sim(u64 arrival_seed = 0);
/// Throws, with the reason, if there is no such device.
[[nodiscard]] std::unique_ptr<Device> open_cuda(int ordinal);

struct CudaStatus {
  int devices = 0;
  std::string reason = {};  ///< Why there are none.
};
[[nodiscard]] CudaStatus cuda_status();

/// As `Device::start`, on a stream of the current CUDA device.
void start_on_stream(const Task& task, cuda::Stream stream, const ScratchAllocator& allocator);
void release_stream_scratch();

}  // namespace ordito::kernels
