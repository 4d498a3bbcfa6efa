#include <cuda_runtime_api.h>

#include <array>
#include <future>

#include "harness.hpp"

namespace {

using namespace harness;

void require(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

template <class T>
class OnDevice {
 public:
  explicit OnDevice(const std::vector<T>& values) : size_(values.size()) {
    void* memory = nullptr;
    require(cudaMalloc(&memory, size_ * sizeof(T)));
    memory_.reset(memory, cudaFree);
    require(cudaMemcpy(memory, values.data(), size_ * sizeof(T), cudaMemcpyDefault));
    require(cudaDeviceSynchronize());
  }

  [[nodiscard]] std::span<T> span() const { return {static_cast<T*>(memory_.get()), size_}; }

  /// Reads through `stream`, so the values are right only if the work was queued there.
  [[nodiscard]] Bits fetch(cudaStream_t stream) const {
    Bits values(size_);
    require(cudaMemcpyAsync(values.data(), memory_.get(), size_ * sizeof(T), cudaMemcpyDefault, stream));
    require(cudaStreamSynchronize(stream));
    return values;
  }

 private:
  std::size_t size_;
  std::shared_ptr<void> memory_;
};

OnDevice<float> floats(std::size_t count) { return OnDevice(std::vector<float>(count, -1)); }

}  // namespace

TEST_CASE("device pointers on the callers' own streams give the definitions' bits" * doctest::test_suite("gpu")) {
  if (!has_gpu()) return;
  const reference::Mesh torus = rough_torus(120);
  const OnDevice vertices(torus.vertices);
  const OnDevice faces(torus.faces);
  const std::size_t count = torus.vertices.size() / 3;
  const auto work = [&] {
    cudaStream_t stream = nullptr;
    require(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    const ordito::Mesh mesh{vertices.span(), faces.span()};
    const std::array out{floats(1),         floats(1),    floats(1),         floats(count),
                         floats(3 * count), floats(3000), floats(3 * count), floats(count)};
    const OnDevice picked(std::vector<std::int32_t>(1000, -1));
    for (const bool validate : {true, false, false}) {
      const ordito::Options options{.validate = validate};
      ordito::cuda::volume(mesh, out[0].span().data(), stream, options);
      ordito::cuda::area(mesh, out[1].span().data(), stream, options);
      ordito::cuda::sum(vertices.span().subspan(1), out[2].span().data(), stream, options);
      ordito::cuda::vertex_areas(mesh, out[3].span(), stream, options);
      ordito::cuda::normals(mesh, out[4].span(), stream, options);
      ordito::cuda::sample(mesh, 7, out[5].span(), picked.span(), stream, options);
      ordito::cuda::gradient(mesh, 7, vertices.span().last(3000), out[6].span(), stream, options);
      ordito::cuda::scatter(vertices.span(), faces.span().first(3 * count), out[7].span(), stream, options);
    }
    std::vector<Bits> results(out.size());
    std::transform(out.begin(), out.end(), results.begin(), [&](const auto& each) { return each.fetch(stream); });
    results.push_back(picked.fetch(stream));
    require(cudaStreamDestroy(stream));
    return results;
  };
  const std::vector<std::int32_t> picked = reference::sample_faces(torus, 1000, 7);
  const std::vector expected{bits(reference::volume(torus)),
                             bits(reference::area(torus)),
                             bits(reference::sum(std::span(torus.vertices).subspan(1))),
                             bits(reference::vertex_areas(torus)),
                             bits(reference::normals(torus)),
                             bits(reference::sample(torus, 1000, 7)),
                             bits(reference::gradient(torus, std::span(torus.vertices).last(3000), 7)),
                             bits(reference::scatter(torus.vertices, torus.faces, count)),
                             Bits(picked.begin(), picked.end())};
  std::array<std::future<std::vector<Bits>>, 6> calls;
  for (auto& call : calls) call = std::async(std::launch::async, work);
  for (auto& call : calls) CHECK(call.get() == expected);
  ordito::cuda::release_scratch();
}

TEST_CASE("bad input and a full device are errors, after which the device still works" * doctest::test_suite("gpu")) {
  if (!has_gpu()) return;
  const OnDevice vertices(std::vector<float>{1, 2, 4});
  const OnDevice faces(std::vector<std::int32_t>{0, 0, 5});
  const OnDevice out = floats(1);
  CHECK_THROWS_WITH(ordito::cuda::volume({vertices.span(), faces.span()}, out.span().data(), nullptr),
                    "face 0 uses vertex 5, but there are 1 vertices");
  const OnDevice point(std::vector<std::int32_t>{0, 0, 0});
  const OnDevice unused_nan(std::vector<float>{1, 2, 4, 0, NAN, 0});
  for (const bool exact : {true, false}) {
    const OnDevice row = floats(3);
    CHECK_THROWS_WITH(ordito::cuda::normals({vertices.span(), faces.span()}, row.span(), nullptr, {exact}),
                      doctest::Contains("uses vertex 5"));
    CHECK_THROWS_WITH(ordito::cuda::area({unused_nan.span(), point.span()}, out.span().data(), nullptr, {exact}),
                      doctest::Contains("vertex 1 has"));
    CHECK_THROWS_WITH(ordito::cuda::sample({vertices.span(), point.span()}, 1, row.span(), {}, nullptr, {exact}),
                      doctest::Contains("zero area"));
  }
  const auto gpu = ordito::kernels::open_cuda(0);
  CHECK_THROWS_WITH((void)gpu->allocate(std::size_t{1} << 42), doctest::Contains("cuda:0 is out of memory"));
  ordito::cuda::sum(vertices.span(), out.span().data(), nullptr);
  CHECK(out.fetch(nullptr) == bits(7.0F));
}

TEST_CASE("a scope lends a mesh call its scratch" * doctest::test_suite("gpu")) {
  if (!has_gpu()) return;
  const reference::Mesh torus = rough_torus(120);
  const OnDevice vertices(torus.vertices);
  const OnDevice faces(torus.faces);
  const OnDevice out = floats(torus.vertices.size());
  std::vector<OnDevice<float>> lent;
  const ordito::cuda::ScratchScope scope(
      [&](std::size_t bytes) { return lent.emplace_back(floats(bytes / 4 + 1)).span().data(); });
  ordito::cuda::normals({vertices.span(), faces.span()}, out.span(), nullptr);
  CHECK((out.fetch(nullptr) == bits(reference::normals(torus))));
  CHECK(!lent.empty());
}

TEST_CASE("more groups than one batch holds are all summed" * doctest::test_suite("gpu")) {
  if (!has_gpu()) return;
  constexpr std::int32_t kGroups = 150'000'000;
  std::vector<float> values;
  std::vector<std::int32_t> index;
  Bits expected(kGroups);
  for (std::int32_t group = kGroups - 1; group >= 0; group -= 4999) {
    values.insert(values.end(), {1e30F, 3, -1e30F});
    index.insert(index.end(), 3, group);
    expected[static_cast<std::size_t>(group)] = bits(3.0F)[0];
  }
  CHECK((run(*ordito::kernels::open_cuda(0), "scatter", values, index, kGroups) == expected));
}

TEST_CASE("calls are captured in a graph, and leave other captures alone" * doctest::test_suite("gpu")) {
  if (!has_gpu()) return;
  const reference::Mesh torus = rough_torus(120);
  const OnDevice vertices(torus.vertices);
  const OnDevice faces(torus.faces);
  const std::size_t count = torus.vertices.size() / 3;
  const std::array out{floats(1), floats(3 * count), floats(16 * count), floats(1)};
  std::array<cudaStream_t, 2> streams{};
  for (cudaStream_t& stream : streams) require(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  const ordito::Mesh mesh{vertices.span(), faces.span()};
  const std::size_t rows = torus.vertices.size() / 16;

  require(cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal));
  CHECK_THROWS_WITH(ordito::cuda::volume(mesh, out[0].span().data(), streams[0]),
                    doctest::Contains("cannot be captured"));
  ordito::cuda::volume(mesh, out[0].span().data(), streams[0], {.validate = false});
  ordito::cuda::normals(mesh, out[1].span(), streams[0], {.validate = false});
  ordito::cuda::scatter(vertices.span(), faces.span().first(rows), out[2].span(), streams[0], {.validate = false});
  ordito::cuda::area(mesh, out[3].span().data(), streams[1]);
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t ready = nullptr;
  require(cudaStreamEndCapture(streams[0], &graph));
  require(cudaGraphInstantiate(&ready, graph, 0));
  for (int i = 0; i < 2; ++i) require(cudaGraphLaunch(ready, streams[0]));

  std::vector<std::int32_t> slots(torus.vertices.size());
  for (std::size_t i = 0; i < slots.size(); ++i)
    slots[i] = 16 * torus.faces[i / 16] + static_cast<std::int32_t>(i % 16);
  CHECK(out[0].fetch(streams[0]) == bits(reference::volume(torus)));
  CHECK((out[1].fetch(streams[0]) == bits(reference::normals(torus))));
  CHECK((out[2].fetch(streams[0]) == bits(reference::scatter(torus.vertices, slots, 16 * count))));
  CHECK(out[3].fetch(streams[1]) == bits(reference::area(torus)));
}
