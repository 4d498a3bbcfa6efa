// Audits one input at a time: every operation, on every device, in each mode.
#pragma once

#include "audit/input.hpp"
#include "audit/series.hpp"

namespace ordito::commands {

class Auditor {
 public:
  /// Checks the options against each other and opens the devices.
  explicit Auditor(const AuditOptions& options);

  [[nodiscard]] Json devices() const;
  /// The options that shape the results.
  [[nodiscard]] Json settings() const;
  [[nodiscard]] const std::vector<std::uint64_t>& drawn_seeds() const { return drawn_seeds_; }

  [[nodiscard]] AuditInput load(const std::string& path) const;

  using Progress = std::function<void(const std::string& step, double done)>;
  /// Gives the input's entry in the report. `picture`, if not null, gets what the HTML page draws.
  [[nodiscard]] Json audit(const AuditInput& input, const Progress& progress, Json* picture);

 private:
  struct Work;

  void audit_on(kernels::Device& device, Work& work);
  void audit_operation(kernels::Device& device, const kernels::Operation& operation, const Resident& resident,
                       Work& work);
  [[nodiscard]] std::string mode_of(const kernels::Operation& operation) const;
  [[nodiscard]] std::uint64_t seed_of(std::size_t run) const;
  [[nodiscard]] bool seeds_vary(const kernels::Operation& operation) const;
  void save(const AuditInput& input, const kernels::Operation& operation, const kernels::Job& job,
            const HostOutput& output) const;
  void judge(Json& entry) const;

  const AuditOptions& options_;
  std::vector<const kernels::Operation*> operations_;
  std::vector<std::unique_ptr<kernels::Device>> devices_;
  std::vector<std::uint64_t> drawn_seeds_;
};

}  // namespace ordito::commands
