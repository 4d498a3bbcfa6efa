// Threaded work whose result depends on timing. `turns WORK THREADS RUNS` prints the median seconds and the number of
// distinct results, and fails if one is wrong.
#include <tbb/blocked_range.h>
#include <tbb/global_control.h>
#include <tbb/parallel_reduce.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <vector>

namespace {

int threads = 1;

/// 1 / ((i + 1)(i + 2)), the slow way.
double term(long i, int effort) {
  const auto place = static_cast<double>(i);
  double x = (place + 1) * (place + 2);
  for (int k = 0; k < effort; ++k) x = std::sqrt(x * x);
  return 1 / x;
}

/// Of uneven cost.
double terms(long begin, long end) {
  double sum = 0;
  for (long i = begin; i < end; ++i) sum += term(i, 50 + static_cast<int>(i / 512 % 101));
  return sum;
}

void require(bool is_right) {
  if (is_right) return;
  std::fputs("the result is wrong\n", stderr);
  std::exit(1);
}

double sum_of(long count, double sum) {
  require(std::abs(sum - 1 + 1 / (static_cast<double>(count) + 1)) < 1e-9);
  return sum;
}

constexpr long kTerms = 1 << 20;

/// On a grid, with a right side for which the solution is known.
double conjugate_gradients() {
  constexpr long kSide = 700;
  constexpr long kEnd = kSide * (kSide + 1);
  static std::vector<double> x(kEnd + kSide), r(x), p(x), q(x);
  const auto apply = [](const std::vector<double>& v, long i) {
    return 4.01 * v[i] - v[i - 1] - v[i + 1] - v[i - kSide] - v[i + kSide];
  };
  const auto solution = [](long i) { return static_cast<double>(i * i % 17); };
  double residual = 0;
#pragma omp parallel num_threads(threads)
  {
#pragma omp for
    for (long i = kSide; i < kEnd; ++i) x[i] = solution(i);
#pragma omp for reduction(+ : residual)
    for (long i = kSide; i < kEnd; ++i) p[i] = r[i] = apply(x, i), residual += r[i] * r[i];
#pragma omp for
    for (long i = kSide; i < kEnd; ++i) x[i] = 0;
  }
  for (int step = 0; step < 300; ++step) {
    double curvature = 0;
    double next = 0;
#pragma omp parallel for reduction(+ : curvature) num_threads(threads)
    for (long i = kSide; i < kEnd; ++i) q[i] = apply(p, i), curvature += p[i] * q[i];
    const double length = residual / curvature;
#pragma omp parallel for reduction(+ : next) num_threads(threads)
    for (long i = kSide; i < kEnd; ++i) x[i] += length * p[i], r[i] -= length * q[i], next += r[i] * r[i];
    const double kept = next / residual;
#pragma omp parallel for num_threads(threads)
    for (long i = kSide; i < kEnd; ++i) p[i] = r[i] + kept * p[i];
    residual = next;
  }
  require(std::abs(x[kEnd / 2] - solution(kEnd / 2)) < 1e-6);
  return residual;
}

double dynamic_sums() {
  double sum = 0;
#pragma omp parallel for schedule(dynamic) reduction(+ : sum) num_threads(threads)
  for (long i = 0; i < kTerms; i += 256) sum += terms(i, i + 256);
  return sum_of(kTerms, sum);
}

double tbb_reduce() {
  using Range = tbb::blocked_range<long>;
  static const tbb::global_control kMost(tbb::global_control::max_allowed_parallelism, threads);
  static tbb::task_arena arena(threads);
  const auto add = [](const Range& range, double sum) { return sum + terms(range.begin(), range.end()); };
  return sum_of(kTerms, arena.execute([&] { return tbb::parallel_reduce(Range(0, kTerms), 0.0, add, std::plus<>()); }));
}

double pool() {
  std::atomic<long> next = 0;
  std::mutex mutex;
  double total = 0;
  const auto work = [&] {
    double sum = 0;
    for (long i = 0; (i = next.fetch_add(256)) < kTerms;) sum += terms(i, i + 256);
    const std::scoped_lock lock(mutex);
    total += sum;
  };
  std::vector<std::thread> workers;
  while (std::ssize(workers) < threads) workers.emplace_back(work);
  for (std::thread& worker : workers) worker.join();
  return sum_of(kTerms, total);
}

double appends() {
  std::vector<double> list;
#pragma omp parallel for schedule(dynamic) num_threads(threads)
  for (long i = 0; i < kTerms; i += 128) {
    const double sum = terms(i, i + 128);
#pragma omp critical
    list.push_back(sum);
  }
  double sum = 0;
  for (const double each : list) sum += each;
  return sum_of(kTerms, sum);
}

double scatter() {
  constexpr long kCount = 1 << 24;
  std::vector<double> bins(1 << 16);
#pragma omp parallel for num_threads(threads)
  for (long i = 0; i < kCount; ++i) {
    const double value = term(i, 2);
#pragma omp atomic
    bins[static_cast<std::uint32_t>(i * 2654435761) >> 16] += value;
  }
  double sum = 0;
  for (const double each : bins) sum += each;
  sum_of(kCount, sum);
  return bins[12345] + bins[54321];
}

void descend(long begin, long end, double& total) {
  if (end - begin <= 512) {
    const double sum = terms(begin, end);
#pragma omp atomic
    total += sum;
    return;
  }
#pragma omp task shared(total)
  descend(begin, (begin + end) / 2, total);
  descend((begin + end) / 2, end, total);
#pragma omp taskwait
}

double tasks() {
  double total = 0;
#pragma omp parallel num_threads(threads)
#pragma omp single
  descend(0, kTerms, total);
  return sum_of(kTerms, total);
}

}  // namespace

int main(int, char** arguments) {
  const std::map<std::string, double (*)()> works{{"conjugate gradients", conjugate_gradients},
                                                  {"dynamic schedule", dynamic_sums},
                                                  {"tbb::parallel_reduce", tbb_reduce},
                                                  {"pool of threads", pool},
                                                  {"appends under a lock", appends},
                                                  {"scatter by atomics", scatter},
                                                  {"tree of tasks", tasks}};
  threads = std::stoi(arguments[2]);
  std::vector<double> seconds(std::stoi(arguments[3]));
  std::set<double> results;
  for (double& each : seconds) {
    const auto start = std::chrono::steady_clock::now();
    results.insert(works.at(arguments[1])());
    each = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(seconds);
  std::printf("%g %zu\n", seconds[seconds.size() / 2], results.size());
}
