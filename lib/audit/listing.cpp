#include "audit/listing.hpp"

#include "base/digest.hpp"
#include "base/project.hpp"
#include "base/text.hpp"
#include "formats/load.hpp"

namespace ordito::audit {
namespace {

void add_folder(const std::string& folder, Listing& listing) {
  note_named_folder(folder);
  constexpr std::size_t kMostNames = 100;
  const std::size_t before = listing.paths.size();
  for (const fs::path& file : files_under(folder)) {
    const bool hidden =
        std::any_of(file.begin(), file.end(), [](const fs::path& part) { return part.string().starts_with('.'); });
    const bool is_mesh = hidden ? formats::may_hold_surface(file) : formats::is_mesh_file(folder / file);
    // macOS puts a "._name.obj" beside each mesh that it copies.
    if (hidden && (!is_mesh || file.filename().string().starts_with("._"))) continue;
    if (is_mesh && !hidden) {
      listing.paths.push_back(folder / file);
      continue;
    }
    const std::string kind = hidden ? LeftOut::kHidden : lower_case(file.extension().string());
    LeftOut& group = listing.left_out[kind];
    group.kind = kind;
    if (group.count++ < kMostNames) group.paths.push_back(folder / file);
  }
  if (listing.paths.size() == before) fail("{}: the folder has no meshes", folder);
}

}  // namespace

Listing list_inputs(const Options& options) {
  if (options.on_arrays()) return {{options.values}, {}};
  Listing listing;
  for (const std::string& input : options.inputs) {
    std::error_code ignored;
    fs::is_directory(input, ignored) ? add_folder(input, listing) : listing.paths.push_back(input);
  }
  return listing;
}

std::string digest_of_sizes(const std::vector<std::string>& paths) {
  std::string sizes;
  std::error_code ignored;
  for (const std::string& path : paths) sizes += fmt::format("{} ", fs::file_size(path, ignored));
  return digest(sizes);
}

}  // namespace ordito::audit
