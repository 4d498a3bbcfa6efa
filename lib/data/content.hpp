// What a file holds, whatever its format. Readers give it, and `compare` takes it.
#pragma once

#include <nlohmann/json.hpp>
#include <variant>

#include "data/model.hpp"
#include "data/tensor.hpp"

namespace ordito {

struct Content;

/// Bytes with no structure that we know.
struct Opaque {};

/// The bytes are lines of words and numbers.
struct Text {
  std::string_view comment = {};   ///< Lines that start so are metadata. Empty if there are none.
  bool lines_stand_alone = false;  ///< So they mean the same in any order.
};

/// Contents that are known by their names, in whatever order: the members of an archive.
struct Parts {
  std::vector<std::string> names;
  std::vector<Content> contents;
};

/// Mappings, lists and plain values.
using Tree = nlohmann::json;

struct Content {
  std::string name;  ///< Of the file or part, for errors.
  Bytes bytes;       ///< What it was read from, unpacked.
  std::variant<Opaque, Text, Tensor, Table, Model, Tree, Parts> value;
  std::string read_as = {};  ///< For people, such as "a CSV table".
};

}  // namespace ordito
