// Audits one input at a time: every operation, on every device, in each mode.
#pragma once

#include "audit/input.hpp"
#include "audit/result.hpp"
#include "audit/series.hpp"

namespace ordito::audit {

/// The mesh with its defects, for the HTML page.
[[nodiscard]] Json picture_of(const Input& input);

class Auditor {
 public:
  /// Checks the options against each other and opens the devices.
  explicit Auditor(const Options& options);

  [[nodiscard]] hardware::Devices devices() const;
  [[nodiscard]] Plan plan() const;
  [[nodiscard]] const std::vector<std::uint64_t>& drawn_seeds() const { return drawn_seeds_; }

  [[nodiscard]] Input load(const std::string& path) const;

  using Progress = std::function<void(const std::string& step, double done)>;
  /// Gives the input's entry in the report. `picture`, if not null, gets what the HTML page draws.
  [[nodiscard]] Entry audit(const Input& input, const Progress& progress, Json* picture);

 private:
  struct Work;

  void audit_on(kernels::Device& device, Work& work);
  void audit_operation(kernels::Device& device, const kernels::Operation& operation, const Resident& resident,
                       Work& work);
  [[nodiscard]] Modes modes_of(const kernels::Operation& operation) const;
  [[nodiscard]] std::uint64_t seed_of(std::size_t run) const;
  [[nodiscard]] bool seeds_vary(const kernels::Operation& operation) const;
  void save(const Input& input, const kernels::Operation& operation, const kernels::Job& job,
            const HostOutput& output) const;
  void judge(Entry& entry) const;

  const Options& options_;
  std::vector<const kernels::Operation*> operations_;
  std::vector<std::unique_ptr<kernels::Device>> devices_;
  std::vector<std::uint64_t> drawn_seeds_;
};

}  // namespace ordito::audit
