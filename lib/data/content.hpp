// What a file holds, whatever its format. Readers give it, and `compare` takes it.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <variant>

#include "data/graph.hpp"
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

/// Mappings, lists and plain values.
using Tree = nlohmann::json;
/// A mapping whose order is data has this key, with a list of the others.
constexpr const char* kOrderOfKeys = "(the order of the keys)";
/// By pointer, so that most code need not compile the JSON library.
using TreePointer = std::shared_ptr<Tree>;

struct Image {
  std::size_t width = 0;
  std::size_t height = 0;
  Tensor samples;  ///< Red, green, blue and alpha, row by row.
  bool has_colour = false;
  bool has_alpha = false;
  std::map<std::string, std::string> facts = {};  ///< Whatever else is no metadata, by a name for it.
};

/// Contents that are known by their names, in whatever order: the tensors of a checkpoint. A name may have slashes
/// between groups. A part without a name is the rest of the file.
struct Parts {
  std::vector<Content> contents;
};

/// Nothing but the content's members.
struct Archive {};

/// A file inside another. Its name is never a path on the disk.
struct Member {
  Bytes bytes;
  bool is_link = false;  ///< The bytes say where it leads, and it is not followed.
  fs::path path = {};    ///< Only of a file that the other refers to, and that lies beside it.
};

using Folder = std::map<std::string, Member>;

/// A model is large, and a file may have a great many parts that are none.
struct BoxedModel {
  // NOLINTNEXTLINE(google-explicit-constructor): readers return a model as their value.
  BoxedModel(Model model) : held(std::make_shared<Model>(std::move(model))) {}

  std::shared_ptr<Model> held;
};

using Value = std::variant<Opaque, Text, Tensor, Table, BoxedModel, TreePointer, Parts, Image, Graph, Archive>;

/// Null if the value is no mesh or cloud.
[[nodiscard]] inline Model* model_in(const Value& value) {
  const auto* box = std::get_if<BoxedModel>(&value);
  return box != nullptr ? box->held.get() : nullptr;
}

struct Content {
  std::string name;  ///< Of the file or part.
  Bytes bytes;       ///< What it was read from, unpacked.
  Value value;
  Folder members = {};                  ///< The files inside it that `value` does not stand for.
  std::vector<std::string> notes = {};  ///< What was not understood, or not followed.
  std::string read_as = {};             ///< For people, such as "a table".
  Bytes unread = {};                    ///< Those of its bytes that its reader had no use for.
};

}  // namespace ordito
