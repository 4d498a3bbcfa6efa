// What a result may depend on besides the command. It holds no variable but those that machine.cpp lists.
#pragma once

#include <set>

#include "base/json_form.hpp"

namespace ordito::run {

struct Machine {
  std::size_t cpus = 0;
  std::vector<std::string> cpu_features;
  std::string timezone;
  std::map<std::string, std::string> locale;     ///< By category.
  std::map<std::string, std::string> threads;    ///< Variables that set a count.
  std::map<std::string, std::string> libraries;  ///< A version for each name.
  std::string folder = {};                       ///< That the command ran in.
  std::size_t memory = 0;                        ///< In GiB.
};

void map_json(JsonForm& form, Machine& machine);

/// Those that libraries pick code by.
[[nodiscard]] const std::set<std::string>& cpu_features();

/// Looks now and then at what our descendants have loaded, and so changes nothing for them.
class LibraryWatch {
 public:
  void look();
  [[nodiscard]] Machine machine() const;

 private:
  std::set<std::string> paths_;
  std::size_t calls_ = 0;
};

}  // namespace ordito::run
