#include "sort/pose.hpp"

#include "formats/scanner.hpp"

namespace ordito::sort {
namespace {

template <class T>
std::string stored_as(T value, std::endian order) {
  auto bytes = std::bit_cast<std::array<char, sizeof(T)>>(value);
  if (order != std::endian::native) std::ranges::reverse(bytes);
  return {bytes.begin(), bytes.end()};
}

/// Text that is not moved keeps its digits, and 0 turns its sign too.
std::string changed(std::string_view number, const Triple& triple, double sign, double move) {
  if (triple.binary) {
    const auto [type, order] = *triple.binary;
    if (type != Scalar::f32 && type != Scalar::f64) fail("its coordinates are {}, which are not turned", name_of(type));
    const double value = sign * load(type, number.data(), order) + (move != 0 ? move : -0.0);
    return type == Scalar::f32 ? stored_as(static_cast<float>(value), order) : stored_as(value, order);
  }
  const auto value = formats::Scanner(number).real<double>("a coordinate");
  if (move != 0) return fmt::format("{}", sign * value + move);
  if (sign > 0) return std::string(number);
  return (number[0] == '-' ? "" : "-") + std::string(number.substr(number[0] == '-' || number[0] == '+' ? 1 : 0));
}

}  // namespace

Pose Pose::turn(std::size_t number) {
  // Steps of 11 start with turns that move every axis.
  const std::size_t which = 1 + (number * 11 + 12) % 23;
  Pose pose;
  for (std::size_t i = 0; i < which / 4; ++i) std::ranges::next_permutation(pose.axes);
  const bool is_even = (pose.axes[0] + 1) % 3 == pose.axes[1];
  pose.signs = {which % 2 == 0 ? 1.0 : -1.0, which / 2 % 2 == 0 ? 1.0 : -1.0, 1};
  pose.signs[2] = pose.signs[0] * pose.signs[1] * (is_even ? 1 : -1);
  return pose;
}

Pose Pose::inverse() const {
  Pose back;
  for (std::size_t k = 0; k < 3; ++k) {
    back.axes[axes[k]] = k;
    back.signs[axes[k]] = signs[k];
    back.move[axes[k]] = 0 - signs[k] * move[k];
  }
  return back;
}

std::string posed(const fs::path& path, std::string_view bytes, const Pose& pose) {
  std::vector<Triple> triples;
  static_cast<void>(read_records(path, bytes, &triples));
  std::vector<std::pair<std::string_view, std::string>> changes;
  for (const Triple& triple : triples) {
    for (std::size_t k = 0; k < 3; ++k)
      changes.emplace_back(triple.numbers[k], changed(triple.numbers[pose.axes[k]], triple, pose.signs[k],
                                                      triple.is_position ? pose.move[k] : 0));
  }
  std::ranges::sort(changes, {}, [](const auto& change) { return change.first.data(); });
  std::string result;
  const char* done = bytes.data();
  for (const auto& [old, now] : changes) {
    result.append(done, old.data()).append(now);
    done = old.data() + old.size();
  }
  return result.append(done, bytes.data() + bytes.size());
}

}  // namespace ordito::sort
