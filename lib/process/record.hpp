// What the steps of a followed command read and wrote. Times count the events of the run.
#pragma once

#include "base/files.hpp"
#include "base/json_form.hpp"

namespace ordito::process {

/// A pipe, or a file since it was last empty.
struct Medium {
  std::string path;  ///< Empty for a pipe.
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::vector<std::size_t> products = {};
};

/// What one step put into one medium.
struct Product {
  std::size_t step = 0;
  std::size_t medium = 0;
  std::uint64_t first_write = 0;
  std::uint64_t last_write = 0;
  bool is_seen = true;  ///< Its bytes are in the record's folder, under its number.
};

struct Input {
  std::size_t medium = 0;
  std::uint64_t first_read = 0;
  std::uint64_t last_read = 0;
};

/// A program, with the threads and forks that go on running it.
struct Step {
  std::vector<std::string> command;
  std::optional<std::size_t> parent = {};
  std::uint64_t start = 0;
  std::string environment = {};  ///< A digest.
  std::vector<Input> inputs = {};
  bool has_hidden_inputs = false;  ///< It read from a socket, or used io_uring.
  std::string program = {};        ///< Its file's name.
  bool is_static = false;
  std::size_t largest_draw = 0;  ///< In bytes, from the system's random source.
  std::size_t most_at_once = 0;  ///< Threads and forks.
  /// The files from before the run that it read, each with its `state_of`.
  std::vector<std::pair<std::string, std::string>> files = {};
};

struct Record {
  std::vector<Step> steps;
  std::vector<Medium> media;
  std::vector<Product> products;
  bool has_threads = false;  ///< Some program started one.
};

/// Another after most changes to a file, also to one of /proc.
[[nodiscard]] std::string state_of(const std::string& path);

void write_record(Record& record, const fs::path& folder);
[[nodiscard]] Record read_record(const fs::path& folder);
[[nodiscard]] inline fs::path copy_of(std::size_t product, const fs::path& folder) {
  return folder / std::to_string(product);
}

}  // namespace ordito::process
