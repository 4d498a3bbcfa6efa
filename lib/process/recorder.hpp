// Makes a Record from the reads and writes of stopped processes. A file is known by its inode, so renames need no care.
#pragma once

#include <sys/stat.h>

#include <set>

#include "process/child.hpp"
#include "process/record.hpp"

namespace ordito::process {

class Recorder {
 public:
  explicit Recorder(const Launch& launch);

  /// An open file of a thread that is about to use it.
  struct Use {
    std::size_t step;
    pid_t thread;
    int descriptor;
  };

  /// For a process that has just loaded a program.
  [[nodiscard]] std::size_t start_step(pid_t process, std::optional<std::size_t> parent);
  void end_step(std::size_t step);
  void note_hidden_input(std::size_t step) { record_.steps[step].has_hidden_inputs = true; }
  void note_draw(std::size_t step, std::size_t bytes);
  void note_living(std::size_t step, std::size_t threads);
  void note_thread() { record_.has_threads = true; }

  void read(const Use& use);
  /// Pipes and the ends of shared files are streams, of which a step's part must be taken as it is written: then this
  /// gives the product to `append` to. Other files are copied once the step ends or another one uses them.
  [[nodiscard]] std::optional<std::size_t> write(const Use& use, bool shows_bytes);
  void append(std::size_t product, std::string_view bytes);

  void finish();

 private:
  using Inode = std::pair<dev_t, ino_t>;

  /// A file that one step is writing.
  struct Pending {
    std::size_t product;
    Descriptor file;
  };

  void note_read(std::size_t step, const std::string& link);
  void add_input(std::size_t step, std::size_t medium);
  [[nodiscard]] std::size_t new_medium(const struct stat& status, const std::string& link);
  [[nodiscard]] std::size_t new_product(std::size_t step, std::size_t medium);
  void settle(std::size_t medium);
  [[nodiscard]] bool takes_room(std::size_t product, std::uintmax_t bytes);

  fs::path folder_;
  fs::path standard_output_;
  fs::path standard_error_;
  std::uintmax_t room_;
  Record record_;
  std::uint64_t now_ = 0;
  std::map<Inode, std::size_t> media_;
  std::set<std::pair<std::size_t, Inode>> older_;  ///< The files from before the run that each step has read.
  std::map<std::string, std::string> states_;
  std::set<std::size_t> filled_;                                        ///< Media to which a write has ended.
  std::map<std::size_t, Pending> pending_;                              ///< By medium.
  std::map<std::pair<std::size_t, std::size_t>, std::size_t> streams_;  ///< Products, by step and medium.
  std::map<std::pair<std::size_t, std::size_t>, std::size_t> inputs_;   ///< Places among the step's, likewise.
};

}  // namespace ordito::process
