// A command's options. Each is declared once, and can then be given as a flag, as key=value, or in a spec.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace ordito::app {

using Values = std::vector<std::string>;

/// Where a setting's values go.
struct Binding {
  std::function<void(const std::string& value)> store;  ///< Called for each value, and throws on a bad one.
  Values otherwise = {};                                ///< The default, as it would be typed.
  Values choices = {};                                  ///< What a shell offers for it.
};

struct Setting {
  enum class Type {
    value,
    flag,   ///< True or false; on the command line it takes no value.
    words,  ///< A list that may be written with commas.
    list,   ///< A list whose items may hold commas.
    path,   ///< A resolved spec makes it absolute.
    paths,
  };

  std::string key;    ///< In a spec.
  std::string flags;  ///< For CLI11; empty if it has no flag.
  Type type;
  std::string placeholder;
  std::string help;
  Binding binding;
  bool in_spec = true;      ///< False for what concerns one invocation, such as --json.
  bool is_written = false;  ///< It names a file or folder that the command writes.
  bool is_repeated = true;  ///< False for what a resolved spec leaves out, since it would refuse to do it twice.
  bool is_single = false;   ///< A second one on the command line is refused, since the first would be dropped.
  bool is_named = false;    ///< Its NAME=A,B may be `{NAME: [A, B]}` in a spec.

  Values values = {};
  std::string origin = {};  ///< Where the values came from, for errors; empty if they are the default.

  [[nodiscard]] bool is_list() const { return type == Type::words || type == Type::list || type == Type::paths; }
};

/// One `key: values` of a spec or an override.
struct Assignment {
  std::string key;
  Values values;
  std::string origin;
};

class Settings {
 public:
  Setting& add(Setting setting) { return all_.emplace_back(std::move(setting)); }
  [[nodiscard]] std::deque<Setting>& all() { return all_; }
  [[nodiscard]] const std::deque<Setting>& all() const { return all_; }
  [[nodiscard]] Setting* find(const std::string& key);

  /// Gives values to the settings that have none yet, so the strongest source comes first. An unknown key is an error
  /// that suggests the nearest one.
  void fill(const std::vector<Assignment>& assignments);

  /// Checks and stores every setting. The first fault is thrown once all that can be stored are.
  void apply();

 private:
  std::deque<Setting> all_;
};

/// `key=value`, where the key is a dotted name and no file has the whole as its name. A value may be a list: [a, b].
[[nodiscard]] std::optional<Assignment> as_override(const std::string& argument);

// Readers of one value, which throw with what they expected.
[[nodiscard]] std::uint64_t to_count(const std::string& text, std::uint64_t least, std::uint64_t most);
[[nodiscard]] double to_size(const std::string& text);
[[nodiscard]] bool to_truth(const std::string& text);
[[nodiscard]] std::string to_choice(const std::string& text, const std::vector<std::string>& choices);
/// None for a negative one.
[[nodiscard]] std::optional<std::uint64_t> to_seed(const std::string& text, std::uint64_t most);

}  // namespace ordito::app
