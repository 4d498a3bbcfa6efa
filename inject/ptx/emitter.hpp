// Writes the PTX that passes add to a kernel, under names that nothing else in it has.
#pragma once

#include <map>

#include "ptx/module.hpp"

namespace ordito::ptx {

class Emitter {
 public:
  using Fillings = std::map<std::string_view, std::string>;

  [[nodiscard]] std::string new_label() { return "$ordito_" + std::to_string(labels_++); }

  /// #WORD is filled in, and $L begins a label of the snippet's own.
  [[nodiscard]] std::string fill(std::string_view snippet, const Fillings& fillings = {}) {
    const std::string labels = new_label() + "_";
    std::string text;
    while (!snippet.empty()) {
      std::size_t length = 1;
      if (snippet.starts_with("$L")) {
        text += labels;
        length = 2;
      } else if (snippet[0] == '#') {
        length = snippet.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ_", 1);
        text += fillings.at(snippet.substr(1, length - 1));
      } else {
        text += snippet[0];
      }
      snippet.remove_prefix(length);
    }
    return text;
  }

  [[nodiscard]] std::string unless_skipped(const std::string& guard, const std::string& code) {
    if (guard.empty()) return code;
    const std::string end = new_label();
    return "@" + negated(guard) + " bra " + end + ";\n" + code + end + ":\n";
  }

  /// Ends a pass. It calls its registers %o_NAME, and they now get names that no other pass has.
  [[nodiscard]] std::vector<Statement> body_of(std::string_view text) {
    const std::string own = "%o" + std::to_string(bodies_++) + "_";
    std::string renamed;
    for (std::size_t at = 0; (at = text.find(kOwnRegisters)) != std::string_view::npos;
         text.remove_prefix(at + kOwnRegisters.size()))
      renamed.append(text.substr(0, at)).append(own);
    return read_statements(renamed.append(text));
  }

 private:
  unsigned labels_ = 0;
  unsigned bodies_ = 0;
};

}  // namespace ordito::ptx
