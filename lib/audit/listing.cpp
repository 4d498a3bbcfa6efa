#include "audit/listing.hpp"

#include "base/digest.hpp"
#include "base/project.hpp"
#include "base/text.hpp"
#include "diff/convert.hpp"
#include "formats/load.hpp"

namespace ordito::audit {
namespace {

void leave_out(const std::string& path, const std::string& kind, Listing& listing) {
  constexpr std::size_t kMostNames = 100;
  LeftOut& group = listing.left_out[kind];
  group.kind = kind;
  if (group.count++ < kMostNames) group.paths.push_back(path);
}

void add_folder(const std::string& folder, const Options& options, Listing& listing) {
  note_named_folder(folder);
  const std::size_t before = listing.paths.size();
  for (const fs::path& file : files_under(folder)) {
    if (is_ignored(options, file)) {
      leave_out(folder / file, LeftOut::kIgnored, listing);
      continue;
    }
    const bool hidden =
        std::any_of(file.begin(), file.end(), [](const fs::path& part) { return part.string().starts_with('.'); });
    const bool is_mesh = diff::find_converter(options.convert, file) != nullptr ||
                         (hidden ? formats::may_hold_surface(file) : formats::is_mesh_file(folder / file));
    // macOS puts a "._name.obj" beside each mesh that it copies.
    if (hidden && (!is_mesh || file.filename().string().starts_with("._"))) continue;
    if (is_mesh && !hidden) {
      listing.paths.push_back(folder / file);
      continue;
    }
    leave_out(folder / file, hidden ? LeftOut::kHidden : lower_case(file.extension().string()), listing);
  }
  if (listing.paths.size() == before)
    fail("{}: the folder has no meshes{}", folder, options.ignore.empty() ? "" : " that --ignore leaves");
}

}  // namespace

bool is_ignored(const Options& options, const fs::path& name) {
  return std::ranges::any_of(options.ignore, [&](const std::string& glob) { return matches_glob(glob, name); });
}

Listing list_inputs(const Options& options) {
  if (options.on_arrays()) return {{options.values}, {}};
  Listing listing;
  for (const std::string& input : options.inputs) {
    std::error_code ignored;
    fs::is_directory(input, ignored) ? add_folder(input, options, listing) : listing.paths.push_back(input);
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
