// What an audit found for one input.
#pragma once

#include "audit/fragility.hpp"
#include "base/json_form.hpp"
#include "data/model.hpp"
#include "sizes.hpp"

namespace ordito::audit {

struct MeshFacts {
  std::string format;
  std::size_t vertices = 0;
  std::size_t faces = 0;
  std::uint64_t open_edges = 0;
  std::uint64_t inconsistent_edges = 0;
  std::optional<Defects> defects = {};  ///< A stored report may lack these two.
  std::optional<Fragility> fragility = {};
};

struct ArrayFacts {
  std::optional<std::string> index;  ///< Its file; empty if there is none, and none for random values.
  std::size_t values = 0;
  std::size_t groups = 0;
};

struct InputFacts {
  std::optional<MeshFacts> mesh;
  std::optional<ArrayFacts> arrays;
  std::string digest;  ///< Of the data as read.
  std::vector<std::string> warnings;
  std::optional<Rounding> rounded;
  std::optional<kernels::Dtype> own_dtype;  ///< If it is not the report's.
};

struct Counts {
  std::uint64_t min = 0, median = 0, max = 0;
};

/// For an operation that gives one number. A float32 is kept as the double of its shortest digits, as JSON has it.
struct Numbers {
  struct Distinct {
    double value = 0;
    std::size_t runs = 0;
  };

  double first = 0;
  std::vector<Distinct> distinct;  ///< In order.
  std::optional<double> exact;
};

/// For an operation that gives rows, each run against the first.
struct Rows {
  std::size_t count = 0;
  std::string are;
  Counts moved;
  std::optional<Counts> changed_face;
  double max_distance = 0;
};

/// The runs of one operation on one device in one mode.
struct SeriesResult {
  std::string operation;
  std::string device;
  bool exact = false;
  std::size_t runs = 0;
  std::size_t distinct = 0;
  std::optional<Numbers> numbers = {};
  std::optional<Rows> rows = {};
  std::uint64_t max_ulps = 0;
  std::optional<std::uint64_t> error_ulps = {};
  std::optional<double> error_distance = {};
  std::string digest = {};
  std::string faces_digest = {};
  double seconds = 0;
  std::size_t peak_bytes = 0;
  std::optional<std::uint64_t> unreachable_faces = {};
  std::optional<double> cost = {};
  bool seeds_vary = false;

  /// Whether its counts may rightly be others next time.
  [[nodiscard]] bool drifts() const { return !exact || seeds_vary; }
  [[nodiscard]] bool has_bits_of(const SeriesResult& other) const {
    return digest == other.digest && faces_digest == other.faces_digest;
  }
};

/// Whether all the devices gave the same bits.
struct Agreement {
  std::string operation;
  bool exact = false;
  bool identical = true;
};

struct BaselineCheck {
  std::size_t compared = 0;
  bool matches = false;
  Members<std::string> changed;  ///< Of input, options, hardware and result, a sentence each.
};

struct Entry {
  std::string path;
  Status status = Status::error;
  std::optional<std::string> error = {};  ///< Then it has nothing else.
  InputFacts input = {};
  std::vector<SeriesResult> results = {};
  std::vector<Agreement> agreement = {};
  std::vector<std::string> failures = {};
  std::optional<BaselineCheck> baseline = {};

  [[nodiscard]] Defects defects() const { return input.mesh ? input.mesh->defects.value_or(Defects{}) : Defects{}; }
};

void map_json(JsonForm& form, SeriesResult& result);
void map_json(JsonForm& form, Entry& entry);

[[nodiscard]] constexpr const char* mode_word(bool exact) { return exact ? "on" : "off"; }

}  // namespace ordito::audit
