// How a traced process tells ordito what it finds. Both files are whole at every moment, so a crash loses nothing.
//
// NAME.log has a line for each event, with tabs between its fields. ID numbers the kernels of the process from 0.
//   kernel ID NAME LIBRARY      replayed ID TIME REPLAYS      varies ID TIME KIND WORDS TYPE SIZE PARTIAL
//   obstacle ID WHY             ignored ID                    fault 0 MESSAGE
//   doubt ID WHY                               an obstacle that no later replay lifts
//   miscured ID WORDS TYPE SIZE                its twin is that far from it
//   cure ID twin|none|no-ptx REASON DETAIL     what the preset atomics makes of it, and a protocol::Note
//   graph ID, timer ID                         it is no kernel, but a whole graph, or a caller who times
//   native ID OBJECT OFFSET SYMBOL, python ID FILE LINE FUNCTION IS_USERS     its callers, from the innermost
//   captured ID OTHER                          its callers are those of that ID, who put it into a graph
// NAME.counts has a Count for each ID.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>

namespace ordito::replay {

struct Count {
  std::uint64_t launches;
  double first;  ///< Times are seconds of the monotonic clock.
  double last;
};

class Journal {
 public:
  /// Throws an Obstacle if the files cannot be made.
  explicit Journal(const std::string& folder);
  ~Journal();
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;

  [[nodiscard]] std::size_t add_kernel(const std::string& name, const std::string& library);
  void count_launch(std::size_t id, double time);
  void write(const char* event, std::size_t id, std::initializer_list<std::string> fields = {}) const;

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
  int log_ = -1;
  int counts_file_ = -1;
  Count* counts_ = nullptr;
  std::size_t kernels_ = 0;
};

/// In any locale.
[[nodiscard]] std::string text_of(double number);

}  // namespace ordito::replay
