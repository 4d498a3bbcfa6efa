// ordito-bench times our kernels and their C++ peers, checks every result, and prints a line of JSON for each.
// run.py runs it, adds the Python peers, and makes the table.
#pragma once

#include <functional>

#include "audit/input.hpp"

namespace ordito::bench {

using audit::Input;

/// Splits each face into four at the midpoints of its edges.
[[nodiscard]] TriangleMesh subdivided(const TriangleMesh& mesh);
[[nodiscard]] Input as_input(TriangleMesh mesh);

/// Values with random signs and exponents, over the whole range of float32 short of overflow in their sum.
void spread_over_all_exponents(std::vector<float>& values);
/// Makes the second half of the faces the first half reversed, so that the volume cancels and no estimate can decide.
void make_cancel(TriangleMesh& mesh);

/// The median seconds of `runs` calls, after a warm-up. `timed` returns its own time.
[[nodiscard]] double median_seconds(int runs, const std::function<double()>& timed);
[[nodiscard]] double wall_seconds(const std::function<void()>& work);

/// `bytes` is the least that the work must move; 0 where that says nothing.
void print(const std::string& work, const std::string& method, double seconds, std::size_t bytes = 0);

/// Throws unless a peer's result is near the exact one: a peer that skips the work must not look fast.
void check_near(const std::string& what, std::span<const float> got, std::span<const float> exact);

void bench_cpu(const Input& large);
void bench_reading(const fs::path& obj);
void bench_gpu(const Input& small, const Input& large);

}  // namespace ordito::bench
