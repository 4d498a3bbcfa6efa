// cuSPARSE's products of a sparse matrix and a dense one or a vector, by kernels of ours. Its own for a vector have PTX
// only for blocks of another size, and so get no twins. Those that sum rows load and store among their adds, which
// makes their twins ten times slower.
#include <dlfcn.h>

#include <algorithm>
#include <bit>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "cuda/launch.hpp"
#include "interpose/lookup.hpp"
#include "interpose/originals.hpp"
#include "twins/idle.hpp"
#include "twins/sparse_product.hpp"

extern "C" const char ordito_sparse_product[];

namespace ordito::atomics {
namespace {

using cuda::Obstacle;

constexpr const char* kCusparse = "libcusparse.so.12";

// As in cusparse.h and library_types.h.
constexpr int kNotInitialized = 1;
constexpr int kExecutionFailed = 6;
enum Format : int { kCsr = 1, kCsc = 2, kCoo = 3 };
enum Operation : int { kPlain = 0, kTransposed = 1, kConjugateTransposed = 2 };
enum IndexType : int { kIndex32 = 2, kIndex64 = 3 };
enum VectorAlgorithm : int { kCsrRepeatable = 3, kCooRepeatable = 4 };
enum MatrixAlgorithm : int { kDefault = 0, kCsrByColumns = 4, kCsrByRows = 6 };
enum Order : int { kByColumns = 1 };
enum DataType : int { kFloat = 0, kDouble = 1, kComplexFloat = 4, kComplexDouble = 5 };

struct Call {
  void* handle;
  int operation;
  const void* alpha;
  const void* matrix;
  const void* x;
  const void* beta;
  void* y;
  int type;
  int algorithm;
  std::optional<int> operation_of_x = {};  ///< If x and y are matrices.
};

Dl_info object_at(const void* address) {
  Dl_info info{};
  return dladdr(address, &info) != 0 ? info : Dl_info{};
}

/// The cuSPARSE that a caller is linked with. A process may have several.
class Library {
 public:
  explicit Library(const void* caller) {
    const char* file = object_at(caller).dli_fname;
    void* own = file != nullptr ? dlopen(file, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
    for (void* scope : {own, RTLD_NEXT, dlopen(kCusparse, RTLD_LAZY | RTLD_NOLOAD)}) {
      const void* found = scope == nullptr ? nullptr : interpose::real_dlsym()(scope, "cusparseSpMV");
      if (scope_ == nullptr && found != nullptr && object_at(found).dli_fbase != object_at(kCusparse).dli_fbase)
        scope_ = scope;
    }
  }

  template <class... Arguments>
  int call(const char* name, Arguments... arguments) {
    std::unique_lock lock(mutex_);
    void*& known = functions_[name];
    if (known == nullptr && scope_ != nullptr) known = interpose::real_dlsym()(scope_, name);
    auto* const function = reinterpret_cast<int (*)(Arguments...)>(known);
    lock.unlock();
    return function == nullptr ? kNotInitialized : function(arguments...);
  }

  template <class... Arguments>
  void require(const char* name, Arguments... arguments) {
    if (call(name, arguments...) != 0) throw Obstacle(name);
  }

 private:
  void* scope_ = nullptr;
  std::mutex mutex_;
  std::map<std::string_view, void*> functions_;
};

template <class Key, class Value, class Make>
Value& kept(const Key& key, const Make& make) {
  static std::mutex mutex;
  static auto* const kAll = new std::map<Key, std::unique_ptr<Value>>;
  const std::scoped_lock lock(mutex);
  std::unique_ptr<Value>& value = (*kAll)[key];
  if (value == nullptr) value = make();
  return *value;
}

void expect(bool holds) {
  if (!holds) throw Obstacle("the product is left to cuSPARSE");
}

SparseProduct::Factor factor_at(const void* given, int type, bool is_on_device) {
  SparseProduct::Factor factor{is_on_device ? given : nullptr, {}};
  for (int k = 0; !is_on_device && k < (type >= kComplexFloat ? 2 : 1); ++k)
    factor.parts[k] = type % 2 == kDouble ? static_cast<const double*>(given)[k] : static_cast<const float*>(given)[k];
  return factor;
}

SparseProduct::Dense dense_of(Library& library, const Call& call, const void* given, int operation) {
  SparseProduct::Dense dense{nullptr, 0, 1, 1, 1};
  int type = 0;
  if (call.operation_of_x) {
    int order = 0;
    int batches = 0;
    std::int64_t stride = 0;
    library.require("cusparseDnMatGetStridedBatch", given, &batches, &stride);
    library.require("cusparseConstDnMatGet", given, &dense.rows, &dense.columns, &stride, &dense.values, &type, &order);
    expect(batches <= 1 && (operation == kPlain || operation == kTransposed));
    if (operation != kPlain) std::swap(dense.rows, dense.columns);
    ((order == kByColumns) == (operation == kPlain) ? dense.column_stride : dense.row_stride) = stride;
  } else {
    library.require("cusparseConstDnVecGet", given, &dense.rows, &dense.values, &type);
  }
  expect(type == call.type);
  return dense;
}

/// Neighbouring lanes read neighbouring values, and each has a few entries of an average line.
void share_out(SparseProduct& p) {
  const auto lanes_for = [](std::int64_t work, unsigned most) {
    return std::bit_ceil(static_cast<unsigned>(std::clamp<std::int64_t>(work, 1, most)));
  };
  const bool sums_lines = p.gathers && p.is_compressed;
  p.each = p.y.columns > (p.x.column_stride == 1 ? 8 : 1) ? 4 : 1;
  p.width = p.x.column_stride == 1 ? lanes_for((p.y.columns - 1) / p.each + 1, 32) : 1;
  p.depth = sums_lines ? lanes_for(p.entries / p.line_count / 4, 32 / p.width) : 1;
  p.piece = sums_lines ? 64 * p.depth : 0;
  expect(p.y.columns <= (sums_lines ? std::int64_t{p.width} * 65535 : 1));
}

/// Throws for a call that repeats as it is, that cuSPARSE would refuse, or that our kernels do not cover.
SparseProduct product_of(Library& library, const Call& call) {
  SparseProduct p{};
  int format = 0;
  library.require("cusparseSpMatGetFormat", call.matrix, &format);
  expect(format >= kCsr && format <= kCoo && call.operation >= kPlain && call.operation <= kConjugateTransposed);
  p.is_compressed = format != kCoo;
  p.gathers = (format == kCsc) != (call.operation == kPlain);
  p.conjugates = call.operation == kConjugateTransposed;
  if (call.operation_of_x) {
    int batches = 0;
    library.require("cusparseSpMatGetStridedBatch", call.matrix, &batches);
    expect(batches <= 1 &&
           (call.algorithm == kDefault || call.algorithm == kCsrByColumns || call.algorithm == kCsrByRows));
  } else {
    expect(call.algorithm < kCsrRepeatable || (call.algorithm <= kCooRepeatable && !p.gathers));
  }

  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::array<int, 2> widths{};
  int type = 0;
  if (p.is_compressed) {
    library.require(format == kCsr ? "cusparseConstCsrGet" : "cusparseConstCscGet", call.matrix, &rows, &columns,
                    &p.entries, &p.lines, &p.indices, &p.values, widths.data(), &widths[1], &p.base, &type);
  } else {
    library.require("cusparseConstCooGet", call.matrix, &rows, &columns, &p.entries, &p.lines, &p.indices, &p.values,
                    widths.data(), &p.base, &type);
    widths[1] = widths[0];
  }
  p.x = dense_of(library, call, call.x, call.operation_of_x.value_or(kPlain));
  p.y = dense_of(library, call, call.y, kPlain);
  p.line_count = format == kCsc ? columns : rows;
  p.are_lines_wide = widths[0] == kIndex64;
  p.are_indices_wide = widths[1] == kIndex64;
  if (call.operation != kPlain) std::swap(rows, columns);
  expect(p.x.rows == columns && p.y.rows == rows && p.x.columns == p.y.columns);
  expect(p.entries > 0 && p.line_count > 0 && p.y.rows > 0 && p.y.columns > 0);
  expect(widths[0] >= kIndex32 && widths[1] >= kIndex32 && type == call.type);
  expect(call.type == kFloat || call.type == kDouble || call.type == kComplexFloat || call.type == kComplexDouble);

  int is_on_device = 0;
  library.require("cusparseGetPointerMode", call.handle, &is_on_device);
  expect(call.alpha != nullptr && call.beta != nullptr);
  p.alpha = factor_at(call.alpha, call.type, is_on_device != 0);
  p.beta = factor_at(call.beta, call.type, is_on_device != 0);
  share_out(p);
  return p;
}

// The module is loaded, and its kernels launched, through our own hooks.

CUfunction kernel_for(const std::string& name) {
  CUmodule module = kept<cuda::u64, CUmodule>(cuda::current_context_id(), [] {
    const cuda::Relaxed relaxed;
    auto loaded = std::make_unique<CUmodule>();
    wait_until_idle();
    if (cuModuleLoadData(loaded.get(), ordito_sparse_product) != CUDA_SUCCESS) *loaded = nullptr;
    return loaded;
  });
  CUfunction kernel = nullptr;
  CALL(cuModuleGetFunction, &kernel, module, ("ordito_sparse_" + name).c_str());
  return kernel;
}

/// None if nothing has been launched. cuSPARSE's own kernel is then named, if it has such adds.
std::optional<int> multiply(Library& library, const Call& call) try {
  SparseProduct product = product_of(library, call);
  CUstream stream = nullptr;
  library.require("cusparseGetStream", call.handle, &stream);
  const auto launch = [&](CUfunction kernel, std::int64_t threads) {
    void* argument = &product;
    const auto blocks = static_cast<unsigned>((threads - 1) / SparseProduct::kThreads + 1);
    const auto tiles = static_cast<unsigned>((product.y.columns - 1) / (product.width * product.each) + 1);
    return cuLaunchKernel(kernel, blocks, tiles, 1, SparseProduct::kThreads, 1, 1, 0, stream, &argument, nullptr);
  };
  const std::string form = std::to_string(product.each) + "_" + std::to_string(call.type);
  const bool has_pieces = product.piece != 0;
  CUfunction add = kernel_for((has_pieces ? "long_lines_" : "entries_") + form);
  expect(launch(kernel_for("start_" + form), product.y.rows * product.width * product.depth) == CUDA_SUCCESS);
  const std::int64_t threads = has_pieces ? 32 * ((product.entries - 1) / product.piece + 1)
                                          : (product.entries - 1) / SparseProduct::kEntriesOfThread + 1;
  return launch(add, threads) == CUDA_SUCCESS ? 0 : kExecutionFailed;
} catch (const std::exception&) {
  return std::nullopt;
}

Library& library_of(const void* caller) {
  return kept<const void*, Library>(caller, [&] { return std::make_unique<Library>(caller); });
}

}  // namespace

REPLACE_IN(kCusparse, int, cusparseSpMV,
           (void* handle, int operation, const void* alpha, const void* matrix, const void* x, const void* beta,
            void* y, int type, int algorithm, void* buffer)) {
  Library& library = library_of(__builtin_return_address(0));
  const std::optional<int> status = multiply(library, {handle, operation, alpha, matrix, x, beta, y, type, algorithm});
  if (status) return *status;
  return library.call("cusparseSpMV", handle, operation, alpha, matrix, x, beta, y, type, algorithm, buffer);
}

REPLACE_IN(kCusparse, int, cusparseSpMM,
           (void* handle, int operation, int operation_of_x, const void* alpha, const void* matrix, const void* x,
            const void* beta, void* y, int type, int algorithm, void* buffer)) {
  Library& library = library_of(__builtin_return_address(0));
  const std::optional<int> status =
      multiply(library, {handle, operation, alpha, matrix, x, beta, y, type, algorithm, operation_of_x});
  if (status) return *status;
  return library.call("cusparseSpMM", handle, operation, operation_of_x, alpha, matrix, x, beta, y, type, algorithm,
                      buffer);
}

}  // namespace ordito::atomics
