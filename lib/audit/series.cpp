#include "audit/series.hpp"

#include <cstring>
#include <map>

#include "base/digest.hpp"
#include "ordito/exact/detail/float_bits.hpp"
#include "render/preview.hpp"

namespace ordito::audit {
namespace {

using kernels::u64;
using render::base64;

template <class T>
T median(std::vector<T> values) {
  std::nth_element(values.begin(), values.begin() + std::ssize(values) / 2, values.end());
  return values[values.size() / 2];
}

Counts summary(const std::vector<u64>& counts) {
  if (counts.empty()) return {};
  const auto [least, most] = std::minmax_element(counts.begin(), counts.end());
  return {*least, median(counts), *most};
}

/// Some of the first run's samples, and a segment for each that lay elsewhere in the run where most moved.
Json sample_picture(const HostOutput& first, const HostOutput& other, const Frame& frame) {
  constexpr std::size_t kPoints = 1500;
  constexpr std::size_t kSegments = 5000;
  const auto add = [&](std::vector<float>& to, const HostOutput& output, std::size_t i) {
    for (std::size_t axis = 0; axis < 3; ++axis) to.push_back(frame.place(output[3 * i + axis], axis));
  };
  const std::size_t size = 3 * size_of(first.dtype);
  std::vector<float> segments;
  std::size_t moved = 0;
  for (std::size_t i = 0; i < other.faces.size(); ++i) {
    if (first.bytes.compare(i * size, size, other.bytes, i * size, size) == 0 || ++moved > kSegments) continue;
    add(segments, first, i);
    add(segments, other, i);
  }
  std::vector<float> points;
  for (std::size_t i = 0; i < std::min(first.faces.size(), kPoints); ++i) add(points, first, i);
  return {{"points", base64(bytes_of(points))}, {"segments", base64(bytes_of(segments))}, {"moved", moved}};
}

class SeriesRunner {
 public:
  explicit SeriesRunner(const SeriesPlan& plan) : plan_(plan) {}

  Series run() {
    device_.release_scratch();
    // A GPU's first call loads code and allocates. Elsewhere the median of a few runs leaves that out for nothing.
    if (device_.info().id.starts_with("cuda")) device_.run(plan_.operation, later_.receive(first_job_));
    std::size_t scratch = 0;
    for (std::size_t run = 0; run < plan_.runs; ++run) {
      const DeviceOutput& output = run == 0 ? first_ : later_;
      seconds_.push_back(device_.run(plan_.operation, output.receive(run == 0 ? first_job_ : plan_.job_for(run))));
      if (run == 0) scratch = device_.scratch_bytes();
      fold_in(output, run);
    }

    Series series{{}, {}, first_.download()};
    series.result = describe(series.first, first_job_.mode == kernels::Mode::exact);
    series.result.seconds = median(seconds_);
    series.result.peak_bytes = plan_.input_bytes + first_.bytes() + scratch;
    if (plan_.operation.gives_points) series.result.unreachable_faces = device_.unreachable_faces(first_job_);
    if (plan_.picture != nullptr && !is_scalar_) {
      series.picture =
          plan_.operation.gives_points ? sample_picture(series.first, most_moved_, *plan_.picture) : spread_picture();
    }
    return series;
  }

 private:
  using Distinct = Numbers::Distinct;

  void fold_in(const DeviceOutput& output, std::size_t run) {
    const kernels::Difference difference = device_.compare(output.view(), first_.view(), shape_);
    if (run > 0) {
      if (plan_.picture != nullptr && plan_.operation.gives_points && difference.moved_rows > most_moved_rows_) {
        most_moved_rows_ = difference.moved_rows;
        most_moved_ = output.download();
      }
      moved_.push_back(difference.moved_rows);
      moved_faces_.push_back(difference.moved_faces);
      distance_ = std::max(distance_, difference.distance);
    }
    Distinct& distinct = distinct_[{difference.fingerprint[0], difference.fingerprint[1]}];
    if (distinct.runs++ > 0) return;

    if (is_scalar_) distinct.value = number_in(output.download());
    if (plan_.exact != nullptr) {
      const kernels::Difference error = device_.compare(output.view(), plan_.exact->view(), shape_);
      error_ulps_ = std::max(error_ulps_, error.ulps);
      error_distance_ = std::max(error_distance_, error.distance);
    }
    if (run == 0) return;
    if (!ranges_) {
      ranges_ = device_.allocate(shape_.size() * sizeof(kernels::Range));
      device_.widen(first_.view(), ranges(), shape_.size(), true);
    }
    spread_ulps_ = device_.widen(output.view(), ranges(), shape_.size(), false);
  }

  static double number_in(const HostOutput& output) {
    return output.dtype == kernels::Dtype::float64 ? output[0] : double_in(json_float(static_cast<float>(output[0])));
  }

  [[nodiscard]] kernels::Range* ranges() const { return static_cast<kernels::Range*>(ranges_.get()); }

  [[nodiscard]] SeriesResult describe(const HostOutput& first, bool exact) const {
    SeriesResult result{plan_.operation.name, device_.info().id, exact, plan_.runs, distinct_.size()};
    if (is_scalar_) {
      result.numbers = numbers(number_in(first));
    } else {
      result.rows = {shape_.rows, plan_.operation.rows, summary(moved_),
                     plan_.operation.gives_points ? std::optional(summary(moved_faces_)) : std::nullopt, distance_};
    }
    result.max_ulps = spread_ulps_;
    if (plan_.exact != nullptr) {
      result.error_ulps = error_ulps_;
      result.error_distance = error_distance_;
    }
    result.digest = digest(first.bytes);
    if (plan_.operation.gives_points) result.faces_digest = digest(bytes_of(first.faces));
    return result;
  }

  [[nodiscard]] Numbers numbers(double first) const {
    std::map<std::pair<kernels::i64, bool>, Distinct> in_order;
    for (const auto& [fingerprint, distinct] : distinct_)
      in_order[{kernels::rank_of(distinct.value), !std::signbit(distinct.value)}] = distinct;
    Numbers all{first, {}, {}};
    for (const auto& [rank, distinct] : in_order) all.distinct.push_back(distinct);
    if (plan_.exact != nullptr) all.exact = number_in(plan_.exact->download());
    return all;
  }

  /// How many values spread over 0, 1, 2 to 3, 4 to 7 ULPs and so on.
  [[nodiscard]] Json spread_picture() const {
    std::vector<kernels::Range> all(ranges_ ? shape_.size() : 0);
    if (ranges_) device_.download(ranges(), std::as_writable_bytes(std::span(all)));
    std::vector<std::size_t> counts{shape_.size() - all.size()};
    for (const kernels::Range& range : all) {
      const auto bin = static_cast<std::size_t>(kernels::bit_length(first_.view().steps(range.low, range.high)));
      counts.resize(std::max(counts.size(), bin + 1));
      ++counts[bin];
    }
    return {{"spread", counts}};
  }

  const SeriesPlan& plan_;
  kernels::Device& device_ = plan_.device;
  kernels::Job first_job_ = plan_.job_for(0);
  kernels::Shape shape_ = plan_.operation.shape(first_job_);
  bool is_scalar_ = plan_.operation.is_scalar();
  DeviceOutput first_{device_, plan_.operation, first_job_};
  DeviceOutput later_{device_, plan_.operation, first_job_};
  kernels::Memory ranges_;
  std::map<std::pair<u64, u64>, Distinct> distinct_;
  std::vector<double> seconds_;
  std::vector<u64> moved_;
  std::vector<u64> moved_faces_;
  double distance_ = 0;
  double error_distance_ = 0;
  u64 spread_ulps_ = 0;
  u64 error_ulps_ = 0;
  u64 most_moved_rows_ = 0;
  HostOutput most_moved_;
};

}  // namespace

double HostOutput::operator[](std::size_t i) const {
  return with_dtype(dtype, [&](auto x) {
    std::memcpy(&x, &bytes[i * sizeof x], sizeof x);
    return double{x};
  });
}

DeviceOutput::DeviceOutput(kernels::Device& device, const kernels::Operation& operation, const kernels::Job& job)
    : device_(&device),
      dtype_(job.dtype),
      shape_(operation.shape(job)),
      values_(device.allocate(shape_.size() * size_of(dtype_))),
      faces_(operation.gives_points ? device.allocate(shape_.rows * sizeof(std::int32_t)) : nullptr) {}

kernels::OutputView DeviceOutput::view() const {
  return {dtype_, values_.get(), static_cast<const std::int32_t*>(faces_.get())};
}

kernels::Job DeviceOutput::receive(kernels::Job job) const {
  job.out = values_.get();
  job.out_faces = static_cast<std::int32_t*>(faces_.get());
  return job;
}

HostOutput DeviceOutput::download() const {
  HostOutput host{dtype_, std::string(shape_.size() * size_of(dtype_), 0),
                  std::vector<std::int32_t>(faces_ ? shape_.rows : 0)};
  device_->download(values_.get(), std::as_writable_bytes(std::span(host.bytes)));
  if (faces_) device_->download(faces_.get(), std::as_writable_bytes(std::span(host.faces)));
  return host;
}

Series run_series(const SeriesPlan& plan) { return SeriesRunner(plan).run(); }

}  // namespace ordito::audit
