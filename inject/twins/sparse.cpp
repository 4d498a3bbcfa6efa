// cuSPARSE's product of a sparse matrix and a vector. Its kernels have PTX only for blocks of another size, so they get
// no twins. Kernels of ours, which do, make the product instead.
#include <dlfcn.h>

#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "cuda/launch.hpp"
#include "embed.hpp"
#include "interpose/lookup.hpp"
#include "interpose/originals.hpp"
#include "twins/idle.hpp"
#include "twins/sparse_product.hpp"

ORDITO_EMBED(ordito_sparse_product, ORDITO_SPARSE_PRODUCT);

namespace ordito::atomics {
namespace {

using cuda::Obstacle;

constexpr const char* kCusparse = "libcusparse.so.12";

// As in cusparse.h and library_types.h.
constexpr int kNotInitialized = 1;
constexpr int kExecutionFailed = 6;
enum Format : int { kCsr = 1, kCsc = 2, kCoo = 3 };
enum Operation : int { kPlain = 0, kConjugateTransposed = 2 };
enum IndexType : int { kIndex32 = 2, kIndex64 = 3 };
enum Algorithm : int { kCsrRepeatable = 3, kCooRepeatable = 4 };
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
};

/// The cuSPARSE that a caller is linked with. A process may have several.
class Library {
 public:
  Library(const void* caller, const void* ours) {
    Dl_info info{};
    void* own = dladdr(caller, &info) != 0 ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
    for (void* scope : {own, RTLD_NEXT, dlopen(kCusparse, RTLD_LAZY | RTLD_NOLOAD)}) {
      const void* found = scope == nullptr ? nullptr : interpose::real_dlsym()(scope, "cusparseSpMV");
      if (scope_ == nullptr && found != nullptr && found != ours) scope_ = scope;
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

/// Throws for a call that repeats as it is, that cuSPARSE would refuse, or that our kernels do not cover.
SparseProduct product_of(Library& library, const Call& call) {
  SparseProduct p{};
  int format = 0;
  library.require("cusparseSpMatGetFormat", call.matrix, &format);
  expect(format >= kCsr && format <= kCoo && call.operation >= kPlain && call.operation <= kConjugateTransposed);
  p.is_compressed = format != kCoo;
  p.gathers = (format == kCsc) != (call.operation == kPlain);
  p.conjugates = call.operation == kConjugateTransposed;
  expect(call.algorithm < kCsrRepeatable || (call.algorithm <= kCooRepeatable && !p.gathers));

  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t x_size = 0;
  std::array<int, 2> widths{};
  std::array<int, 3> types{};
  if (p.is_compressed) {
    library.require(format == kCsr ? "cusparseConstCsrGet" : "cusparseConstCscGet", call.matrix, &rows, &columns,
                    &p.entries, &p.lines, &p.indices, &p.values, widths.data(), &widths[1], &p.base, types.data());
  } else {
    library.require("cusparseConstCooGet", call.matrix, &rows, &columns, &p.entries, &p.lines, &p.indices, &p.values,
                    widths.data(), &p.base, types.data());
    widths[1] = widths[0];
  }
  library.require("cusparseConstDnVecGet", call.x, &x_size, &p.x, &types[1]);
  library.require("cusparseDnVecGet", call.y, &p.y_size, &p.y, &types[2]);
  p.line_count = format == kCsc ? columns : rows;
  p.are_lines_wide = widths[0] == kIndex64;
  p.are_indices_wide = widths[1] == kIndex64;
  if (call.operation != kPlain) std::swap(rows, columns);
  expect(x_size == columns && p.y_size == rows && p.entries > 0 && p.y_size > 0);
  expect(widths[0] >= kIndex32 && widths[1] >= kIndex32 && types == std::array{call.type, call.type, call.type});
  expect(call.type == kFloat || call.type == kDouble || call.type == kComplexFloat || call.type == kComplexDouble);

  int is_on_device = 0;
  library.require("cusparseGetPointerMode", call.handle, &is_on_device);
  expect(call.alpha != nullptr && call.beta != nullptr);
  p.alpha = factor_at(call.alpha, call.type, is_on_device != 0);
  p.beta = factor_at(call.beta, call.type, is_on_device != 0);
  return p;
}

// The module is loaded, and its kernels launched, through our own hooks.

CUfunction kernel_for(const std::string& name, int type) {
  unsigned long long context = 0;
  CALL(cuCtxGetId, nullptr, &context);
  CUmodule module = kept<unsigned long long, CUmodule>(context, [] {
    const cuda::Relaxed relaxed;
    auto loaded = std::make_unique<CUmodule>();
    wait_until_idle();
    if (cuModuleLoadData(loaded.get(), ordito_sparse_product) != CUDA_SUCCESS) *loaded = nullptr;
    return loaded;
  });
  CUfunction kernel = nullptr;
  CALL(cuModuleGetFunction, &kernel, module, (name + std::to_string(type)).c_str());
  return kernel;
}

/// None if nothing has been launched. cuSPARSE's own kernel is then named, if it has such adds.
std::optional<int> multiply(Library& library, const Call& call) try {
  SparseProduct product = product_of(library, call);
  CUstream stream = nullptr;
  library.require("cusparseGetStream", call.handle, &stream);
  const auto launch = [&](CUfunction kernel, std::int64_t items, int each) {
    void* argument = &product;
    const auto blocks = static_cast<unsigned>((items - 1) / each / SparseProduct::kThreads + 1);
    return cuLaunchKernel(kernel, blocks, 1, 1, SparseProduct::kThreads, 1, 1, 0, stream, &argument, nullptr);
  };
  CUfunction add = kernel_for("ordito_sparse_product_", call.type);
  expect(launch(kernel_for("ordito_sparse_scale_", call.type), product.y_size, 1) == CUDA_SUCCESS);
  return launch(add, product.entries, SparseProduct::kEntriesOfThread) == CUDA_SUCCESS ? 0 : kExecutionFailed;
} catch (const std::exception&) {
  return std::nullopt;
}

}  // namespace

REPLACE_IN(kCusparse, int, cusparseSpMV,
           (void* handle, int operation, const void* alpha, const void* matrix, const void* x, const void* beta,
            void* y, int type, int algorithm, void* buffer)) {
  const void* caller = __builtin_return_address(0);
  auto& library = kept<const void*, Library>(
      caller, [&] { return std::make_unique<Library>(caller, reinterpret_cast<void*>(&replaced_cusparseSpMV)); });
  const std::optional<int> status = multiply(library, {handle, operation, alpha, matrix, x, beta, y, type, algorithm});
  if (status) return *status;
  return library.call("cusparseSpMV", handle, operation, alpha, matrix, x, beta, y, type, algorithm, buffer);
}

}  // namespace ordito::atomics
