// Multiplies by a matrix with rows of uneven length, in each of cuSPARSE's forms. Exit code 1: a result varies. 2: it
// is wrong.
#include <cusparse.h>

#include <algorithm>
#include <complex>
#include <cstdio>
#include <random>
#include <vector>

template <class T>
T* upload(const std::vector<T>& values) {
  T* memory = nullptr;
  cudaMalloc(&memory, values.size() * sizeof(T));
  cudaMemcpy(memory, values.data(), values.size() * sizeof(T), cudaMemcpyDefault);
  return memory;
}

template <class T>
std::vector<T> random_values(std::size_t count) {
  static std::minstd_rand random(1);
  std::vector<T> values(count);
  using Part = decltype(std::abs(T{}));
  for (std::size_t i = 0; i < count * sizeof(T) / sizeof(Part); ++i)
    reinterpret_cast<Part*>(values.data())[i] = std::uniform_real_distribution<Part>(-1, 1)(random);
  return values;
}

/// By columns, the same arrays stand for the transposed matrix. With a base of 1, the factors lie on the device and the
/// product is captured.
template <class T, class Index>
int multiply(cudaDataType type, cusparseFormat_t format, cusparseOperation_t operation, int base) {
  const bool by_columns = format == CUSPARSE_FORMAT_CSC;
  constexpr int kRows = 20'000, kColumns = 30'000;
  std::vector<Index> starts{base}, rows, columns;
  for (int row = 0; row < kRows; ++row) {
    const int length = row % 501 == 7 ? 9000 : row % 9;
    for (int k = 0; k < length; ++k) columns.push_back(base + 3 * k + row % 3);
    rows.resize(columns.size(), base + row);
    starts.push_back(base + static_cast<Index>(columns.size()));
  }
  const bool scatters = by_columns == (operation == CUSPARSE_OPERATION_NON_TRANSPOSE);
  const auto values = random_values<T>(columns.size()), x = random_values<T>(scatters ? kRows : kColumns);
  const auto old = random_values<T>(scatters ? kColumns : kRows);
  const std::vector<T> factors{2, 0.5};
  const T* alpha = base == 1 ? upload(factors) : factors.data();
  std::vector<std::complex<double>> right(old.begin(), old.end());
  for (auto& each : right) each *= 0.5;
  for (int row = 0; row < kRows; ++row) {
    for (Index k = starts[row] - base; k < starts[row + 1] - base; ++k) {
      std::complex<double> a = values[k];
      if (operation == CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE) a = std::conj(a);
      right[scatters ? columns[k] - base : row] +=
          2.0 * a * std::complex<double>(x[scatters ? row : columns[k] - base]);
    }
  }

  cusparseHandle_t handle;
  cusparseSpMatDescr_t matrix;
  cusparseDnVecDescr_t in, out;
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  cusparseCreate(&handle);
  cusparseSetStream(handle, stream);
  const auto index = sizeof(Index) == 8 ? CUSPARSE_INDEX_64I : CUSPARSE_INDEX_32I;
  (by_columns ? cusparseCreateCsc : cusparseCreateCsr)(
      &matrix, by_columns ? kColumns : kRows, by_columns ? kRows : kColumns, columns.size(), upload(starts),
      upload(columns), upload(values), index, index, static_cast<cusparseIndexBase_t>(base), type);
  if (format == CUSPARSE_FORMAT_COO) {
    cusparseCreateCoo(&matrix, kRows, kColumns, columns.size(), upload(rows), upload(columns), upload(values), index,
                      static_cast<cusparseIndexBase_t>(base), type);
  }
  if (base == 1) cusparseSetPointerMode(handle, CUSPARSE_POINTER_MODE_DEVICE);
  T* y = upload(old);
  cusparseCreateDnVec(&in, x.size(), upload(x), type);
  cusparseCreateDnVec(&out, old.size(), y, type);
  std::size_t bytes = 0;
  const auto call = [&](auto function, auto last) {
    return function(handle, operation, alpha, matrix, in, alpha + 1, out, type, CUSPARSE_SPMV_ALG_DEFAULT, last);
  };
  call(cusparseSpMV_bufferSize, &bytes);
  char* buffer = upload(std::vector<char>(bytes + 1));
  call(cusparseSpMV_preprocess, buffer);
  cudaGraphExec_t captured = nullptr;
  if (cudaGraph_t graph; base == 1) {
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    call(cusparseSpMV, buffer);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&captured, graph);
  }
  std::vector<T> first, found(old.size());
  int fault = 0;
  for (int run = 0; run < 8; ++run) {
    cudaMemcpy(y, old.data(), old.size() * sizeof(T), cudaMemcpyDefault);
    if (base == 1 ? cudaGraphLaunch(captured, stream) != 0 : call(cusparseSpMV, buffer) != 0) fault = 2;
    cudaMemcpy(found.data(), y, old.size() * sizeof(T), cudaMemcpyDefault);
    if (run == 0) first = found;
    fault = std::max(fault, found == first ? 0 : 1);
  }
  for (std::size_t i = 0; i < right.size(); ++i) {
    if (!(std::abs(std::complex<double>(found[i]) - right[i]) < 1e-3)) fault = 2;
  }
  if (fault != 0) std::printf("%d: type %d, format %d, operation %d\n", fault, type, format, operation);
  return fault;
}

int main() {
  int fault = 0;
  for (const auto format : {CUSPARSE_FORMAT_CSR, CUSPARSE_FORMAT_CSC, CUSPARSE_FORMAT_COO}) {
    for (const auto operation : {CUSPARSE_OPERATION_NON_TRANSPOSE, CUSPARSE_OPERATION_TRANSPOSE}) {
      fault = std::max({fault, multiply<float, int>(CUDA_R_32F, format, operation, 0),
                        multiply<double, std::int64_t>(CUDA_R_64F, format, operation, 1),
                        multiply<std::complex<float>, int>(CUDA_C_32F, format, operation, 1)});
    }
  }
  return std::max(fault, multiply<std::complex<double>, int>(CUDA_C_64F, CUSPARSE_FORMAT_CSR,
                                                             CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE, 0));
}
