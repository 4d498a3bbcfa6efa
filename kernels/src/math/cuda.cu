#include "math/kernels.cuh"

namespace ordito::kernels::math {
namespace {

/// A request's arrays on the device.
class Uploaded {
 public:
  Uploaded(int ordinal, const Request& request)
      : request_(request),
        device_(open_cuda(ordinal)),
        x_(device_->upload(std::as_bytes(request.x))),
        y_(device_->upload(std::as_bytes(request.y))),
        results_(device_->allocate(request.results.size_bytes())) {}

  void launch(bool timed) const {
    const DeviceArguments in{static_cast<float*>(x_.get()), static_cast<float*>(y_.get()), request_.x.size()};
    auto* results = static_cast<float*>(results_.get());
    if (request_.variant == Variant::intrinsic) return launch_intrinsic(request_.function, in, timed, results);
    with_precise_form(request_, [&](auto form) { launch_form<decltype(form)>(in, timed, results); });
  }

  void download() const { device_->download(results_.get(), std::as_writable_bytes(request_.results)); }

 private:
  Request request_;
  std::unique_ptr<Device> device_;
  Memory x_;
  Memory y_;
  Memory results_;
};

}  // namespace

void evaluate_on_cuda(int ordinal, const Request& request) {
  const Uploaded uploaded(ordinal, request);
  uploaded.launch(false);
  uploaded.download();
}

double cuda_throughput(int ordinal, const Request& request) {
  const Uploaded uploaded(ordinal, request);
  gpu::Stopwatch stopwatch;
  const auto pass = [&] { return stopwatch.seconds(nullptr, [&] { uploaded.launch(true); }); };
  pass();
  return kTimedCalls / lesser(pass(), lesser(pass(), pass()));
}

}  // namespace ordito::kernels::math
