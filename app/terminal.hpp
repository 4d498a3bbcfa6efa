#pragma once

#include <chrono>

#include "base/console.hpp"

namespace ordito::app {

/// Standard error. A progress bar appears only on a terminal, and only once the work has taken a while.
class Terminal final : public Console {
 public:
  ~Terminal() override { clear_progress(); }

  void note(const std::string& message) override { error(message); }
  void warn(const std::string& message) override;
  void error(const std::string& message) override;
  void progress(const std::string& label, double done) override;
  void clear_progress();

  /// Whether what goes to this file descriptor may be coloured.
  [[nodiscard]] static bool takes_colour(int descriptor);

 private:
  using Clock = std::chrono::steady_clock;

  void say(const std::string& given);

  Clock::time_point next_draw_ = Clock::now() + std::chrono::milliseconds(500);
  std::size_t drawn_ = 0;
};

}  // namespace ordito::app
