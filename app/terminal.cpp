#include "terminal.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "base/text.hpp"
#include "process/child.hpp"
#include "render/secrets.hpp"

namespace ordito::app {

bool Terminal::takes_colour(int descriptor) {
  return isatty(descriptor) != 0 && process::environment_value("NO_COLOR").empty() &&
         process::environment_value("TERM") != "dumb";
}

void Terminal::warn(const std::string& message) {
  clear_progress();
  std::cerr << (takes_colour(STDERR_FILENO) ? "ordito: \x1b[33mwarning\x1b[0m: " : "ordito: warning: ");
  say(message);
}

void Terminal::error(const std::string& message) {
  clear_progress();
  std::cerr << "ordito: ";
  say(message);
}

void Terminal::say(const std::string& given) {
  const std::string message = render::without_secrets(given);
  // A message is one line, but for the lines that it quotes from a program. Any other break is in a user's text.
  constexpr std::string_view kQuote = "\n  | ";
  std::string text;
  for (std::size_t start = 0, end = 0; end != std::string::npos; start = end + 1) {
    end = message.find(kQuote, start);
    text += printable(message.substr(start, end - start)) + "\n";
  }
  std::cerr << text;
}

void Terminal::progress(const std::string& label, double done) {
  constexpr std::size_t kWidth = 24;
  if (Clock::now() < next_draw_) return;
  next_draw_ = Clock::now() + std::chrono::milliseconds(100);
  if (isatty(STDERR_FILENO) == 0) return;
  const auto filled = static_cast<std::size_t>(std::clamp(done, 0.0, 1.0) * kWidth);
  const std::string line = fmt::format("[{:<{}}] {:3.0f}% {}", std::string(filled, '#'), kWidth, 100 * done,
                                       printable(render::without_secrets(label).substr(0, 44)));
  std::cerr << fmt::format("\r{:<{}}", line, drawn_);
  drawn_ = std::max(drawn_, line.size());
}

void Terminal::clear_progress() {
  if (drawn_ > 0) std::cerr << fmt::format("\r{:{}}\r", "", drawn_);
  drawn_ = 0;
}

}  // namespace ordito::app
