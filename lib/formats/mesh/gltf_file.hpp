// The container of a glTF 2.0 asset: its JSON, its buffers and the accessors into them.
#pragma once

#include <optional>
#include <set>

#include "base/json.hpp"
#include "data/scalar.hpp"
#include "formats/source.hpp"

namespace ordito::formats {

/// An accessor's values, row by row. Normalised integers have been scaled.
struct Accessor {
  std::size_t rows = 0;
  std::size_t width = 0;
  Precision precision = Precision::float32;
  std::vector<double> values;
};

struct DracoMesh;

class GltfFile {
 public:
  explicit GltfFile(const Source& source);

  [[nodiscard]] const nlohmann::json& root() const { return root_; }

  /// A digest of what a GLB holds beside its JSON and binary chunks; empty if nothing.
  [[nodiscard]] const std::string& other_chunks() const { return other_chunks_; }

  /// Entry `index` of a top-level list, such as "nodes".
  [[nodiscard]] const nlohmann::json& entry(const char* list, const nlohmann::json& index) const;

  /// The number of an accessor's rows, without reading them.
  [[nodiscard]] std::size_t rows(const nlohmann::json& index) const;
  /// False for one that stands for zeros.
  [[nodiscard]] bool has_data(const nlohmann::json& index) const;
  [[nodiscard]] Accessor accessor(const nlohmann::json& index);
  [[nodiscard]] bool was_read(std::size_t accessor) const { return read_.contains(accessor); }

  /// The nodes that are no node's child.
  [[nodiscard]] std::vector<std::size_t> root_nodes() const;

  [[nodiscard]] bool was_viewed(std::size_t view) const { return viewed_.contains(view); }
  [[nodiscard]] std::string_view buffer_view(const nlohmann::json& index);
  /// What a data URI holds, or the file that a relative one names.
  [[nodiscard]] Bytes resource(const std::string& uri) const;
  [[nodiscard]] bool has_file(const std::string& uri) const;

 private:
  /// Where Draco has an accessor's values.
  struct DracoPlace {
    std::size_t view;
    std::optional<std::size_t> attribute;  ///< None for the corners.
  };

  void take_out_compressions();
  std::string_view buffer(const nlohmann::json& index);
  std::string_view stretch_of(const nlohmann::json& view);
  Accessor read_draco(const DracoPlace& place);
  Accessor read_accessor(std::size_t number, const nlohmann::json& description);
  void read_rows(const nlohmann::json& place, Scalar type, Accessor& into);

  Source source_;
  nlohmann::json root_;
  std::string_view binary_chunk_;
  std::string other_chunks_;
  std::map<std::size_t, Bytes> buffers_;
  std::map<std::size_t, nlohmann::json> meshopt_views_;
  std::map<std::size_t, std::string> decoded_views_;
  std::map<std::size_t, DracoPlace> draco_places_;
  std::pair<std::size_t, std::shared_ptr<const DracoMesh>> last_draco_;
  std::set<std::size_t> read_;
  std::set<std::size_t> viewed_;
};

/// A member that may be left out, and is then null: a list or object with nothing in it.
[[nodiscard]] const nlohmann::json& optional_member(const nlohmann::json& object, const char* name);

/// Adds what is in the file beside the default scene's geometry to the model's details.
void add_gltf_remainder(GltfFile& file, const std::set<std::size_t>& placed_meshes, Model& model);

/// A primitive's material as a label. Its name is metadata.
[[nodiscard]] double gltf_material_label(const GltfFile& file, const nlohmann::json& index);

}  // namespace ordito::formats
