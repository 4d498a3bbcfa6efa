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
/// product is captured. A `width` of 0 stands for a vector.
template <class T, class Index>
int multiply(cudaDataType type, cusparseFormat_t format, cusparseOperation_t operation, int base, int width = 0,
             cusparseOrder_t order = CUSPARSE_ORDER_ROW,
             cusparseOperation_t operation_of_x = CUSPARSE_OPERATION_NON_TRANSPOSE) {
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
  const int inputs = scatters ? kRows : kColumns, outputs = scatters ? kColumns : kRows, count = std::max(width, 1);
  const bool is_turned = operation_of_x != CUSPARSE_OPERATION_NON_TRANSPOSE;
  const bool y_by_rows = order == CUSPARSE_ORDER_ROW, x_by_rows = y_by_rows != is_turned;
  const int gap = width > 0 ? 3 : 0;
  const int x_stride = (x_by_rows ? count : inputs) + gap, y_stride = (y_by_rows ? count : outputs) + gap;
  const auto in_x = [&](int row, int column) { return x_by_rows ? row * x_stride + column : column * x_stride + row; };
  const auto in_y = [&](int row, int column) { return y_by_rows ? row * y_stride + column : column * y_stride + row; };
  const auto values = random_values<T>(columns.size()), x = random_values<T>(in_x(inputs - 1, count - 1) + 1 + gap);
  const auto old = random_values<T>(in_y(outputs - 1, count - 1) + 1 + gap);
  const std::vector<T> factors{2, 0.5};
  const T* alpha = base == 1 ? upload(factors) : factors.data();
  std::vector<std::complex<double>> right(old.begin(), old.end());
  for (int i = 0; i < outputs * count; ++i) right[in_y(i / count, i % count)] *= 0.5;
  for (int row = 0; row < kRows; ++row) {
    for (Index k = starts[row] - base; k < starts[row + 1] - base; ++k) {
      std::complex<double> a = values[k];
      if (operation == CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE) a = std::conj(a);
      const int other = columns[k] - base;
      for (int j = 0; j < count; ++j)
        right[in_y(scatters ? other : row, j)] += 2.0 * a * std::complex<double>(x[in_x(scatters ? row : other, j)]);
    }
  }

  cusparseHandle_t handle;
  cusparseSpMatDescr_t matrix;
  cusparseDnVecDescr_t in, out;
  cusparseDnMatDescr_t wide_in, wide_out;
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
  cusparseCreateDnMat(&wide_in, is_turned ? count : inputs, is_turned ? inputs : count, x_stride, upload(x), type,
                      order);
  cusparseCreateDnMat(&wide_out, outputs, count, y_stride, y, type, order);
  std::size_t bytes = 0;
  const auto call = [&](auto of_vector, auto of_matrix, auto last) {
    if (width == 0)
      return of_vector(handle, operation, alpha, matrix, in, alpha + 1, out, type, CUSPARSE_SPMV_ALG_DEFAULT, last);
    return of_matrix(handle, operation, operation_of_x, alpha, matrix, wide_in, alpha + 1, wide_out, type,
                     CUSPARSE_SPMM_ALG_DEFAULT, last);
  };
  call(cusparseSpMV_bufferSize, cusparseSpMM_bufferSize, &bytes);
  char* buffer = upload(std::vector<char>(bytes + 1));
  call(cusparseSpMV_preprocess, cusparseSpMM_preprocess, buffer);
  cudaGraphExec_t captured = nullptr;
  if (cudaGraph_t graph; base == 1) {
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    call(cusparseSpMV, cusparseSpMM, buffer);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&captured, graph);
  }
  std::vector<T> first, found(old.size());
  int fault = 0;
  for (int run = 0; run < 8; ++run) {
    cudaMemcpy(y, old.data(), old.size() * sizeof(T), cudaMemcpyDefault);
    if (base == 1 ? cudaGraphLaunch(captured, stream) != 0 : call(cusparseSpMV, cusparseSpMM, buffer) != 0) fault = 2;
    cudaMemcpy(found.data(), y, old.size() * sizeof(T), cudaMemcpyDefault);
    if (run == 0) first = found;
    fault = std::max(fault, found == first ? 0 : 1);
  }
  for (std::size_t i = 0; i < right.size(); ++i) {
    if (!(std::abs(std::complex<double>(found[i]) - right[i]) < 1e-3)) fault = 2;
  }
  if (fault != 0)
    std::printf("%d: type %d, format %d, operation %d, width %d, order %d\n", fault, type, format, operation, width,
                order);
  return fault;
}

int main() {
  int fault = 0;
  for (const auto format : {CUSPARSE_FORMAT_CSR, CUSPARSE_FORMAT_CSC, CUSPARSE_FORMAT_COO}) {
    for (const auto operation : {CUSPARSE_OPERATION_NON_TRANSPOSE, CUSPARSE_OPERATION_TRANSPOSE}) {
      fault = std::max(
          {fault, multiply<float, int>(CUDA_R_32F, format, operation, 0),
           multiply<double, std::int64_t>(CUDA_R_64F, format, operation, 1),
           multiply<std::complex<float>, int>(CUDA_C_32F, format, operation, 1),
           multiply<float, int>(CUDA_R_32F, format, operation, 0, 1),
           multiply<float, int>(CUDA_R_32F, format, operation, 0, 5),
           multiply<float, int>(CUDA_R_32F, format, operation, 0, 70, CUSPARSE_ORDER_COL, CUSPARSE_OPERATION_TRANSPOSE),
           multiply<double, std::int64_t>(CUDA_R_64F, format, operation, 1, 3, CUSPARSE_ORDER_COL),
           multiply<std::complex<float>, int>(CUDA_C_32F, format, operation, 1, 33)});
    }
  }
  return std::max(fault, multiply<std::complex<double>, int>(CUDA_C_64F, CUSPARSE_FORMAT_CSR,
                                                             CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE, 0));
}
