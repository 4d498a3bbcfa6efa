#include "diff/convert.hpp"

#include <re2/re2.h>

#include "base/project.hpp"
#include "base/text.hpp"
#include "diff/ignore_filter.hpp"
#include "process/child.hpp"
#include "process/interrupt.hpp"

namespace ordito::diff {
namespace {

std::string_view glob_of(std::string_view converter) { return converter.substr(0, converter.find('=')); }
std::string_view command_of(std::string_view converter) { return converter.substr(converter.find('=') + 1); }

/// In one pass, so that a path which has such a mark in it stays as it is.
std::string filled(std::string_view word, const fs::path& in, const fs::path& out) {
  std::string text;
  while (!word.empty()) {
    const bool is_in = word.starts_with("{in}");
    const bool is_out = word.starts_with("{out}");
    text += is_in ? in.string() : is_out ? out.string() : std::string(1, word[0]);
    word.remove_prefix(is_in ? 4 : is_out ? 5 : 1);
  }
  return text;
}

/// The words of a file that may be paths from its folder.
std::set<fs::path> paths_in(std::string_view bytes) {
  constexpr std::size_t kMostBytes = std::size_t{1} << 24;
  static const RE2 kPath(R"(([-\w./]*[-\w]\.[A-Za-z]\w{1,7})\b)", RE2::Latin1);
  std::set<fs::path> paths;
  re2::StringPiece rest(bytes.data(), std::min(bytes.size(), kMostBytes));
  for (std::string word; RE2::FindAndConsume(&rest, kPath, &word);) paths.insert(word);
  return paths;
}

/// Tools may work in place, so they get a copy, at the same path under `folder`. With it come the files that it
/// names, and those that share its stem, as the parts of a shapefile do.
fs::path copy_with_companions(const formats::Source& stored, const fs::path& folder) {
  const fs::path original = location_of(stored.path());
  const auto place_of = [&](const fs::path& file) {
    fs::path place = folder / file.relative_path();
    fs::create_directories(place.parent_path());
    return place;
  };
  write_file(place_of(original), stored.view());
  std::error_code ignored;
  std::set<fs::path> names = paths_in(stored.view());
  for (const fs::path& sibling : fs::directory_iterator(original.parent_path(), ignored)) {
    if (sibling.stem() == original.stem()) names.insert(sibling.filename());
  }
  for (const fs::path& name : names) {
    const fs::path file = (original.parent_path() / name).lexically_normal();
    if (file != original && fs::is_regular_file(file, ignored) && may_refer_to(original, file))
      fs::copy_file(file, place_of(file), fs::copy_options::skip_existing);
  }
  return place_of(original);
}

/// A member gets a name of ours, and keeps only an extension of letters and digits, by which tools choose a reader.
fs::path on_disk(const formats::Source& stored, const fs::path& folder) {
  if (stored.folder() == nullptr) return copy_with_companions(stored, folder / "in");
  std::string extension = stored.path().extension().string().substr(0, 16);
  std::erase_if(extension, [](unsigned char c) { return c != '.' && std::isalnum(c) == 0; });
  fs::path path = folder / ("member" + extension);
  write_file(path, stored.view());
  return path;
}

/// Links to files are followed, and any others are kept as text.
Folder folder_at(const fs::path& path) {
  Folder folder;
  for (const fs::path& name : files_under(path)) {
    const fs::path file = path / name;
    std::error_code ignored;
    if (fs::is_regular_file(file, ignored)) {
      folder[name] = {at_place(file, [&] { return Bytes(file); })};
    } else if (fs::is_symlink(file)) {
      folder[name] = {Bytes::owning(fs::read_symlink(file)), true};
    } else {
      fail("{}: it is a pipe, socket or device, which cannot be compared", file.string());
    }
  }
  return folder;
}

}  // namespace

void check_converter(const std::string& converter) {
  if (converter.find('=') == std::string::npos || glob_of(converter).empty())
    fail("{} is not GLOB=COMMAND, as in '*.laz=laszip -i {{in}} -o {{out}}/points.las'", excerpt(converter));
  if (shell_words(command_of(converter)).empty() || command_of(converter).find("{in}") == std::string::npos)
    fail("the command in {} has no {{in}}, so it would not be given the file", excerpt(converter));
}

const std::string* find_converter(const std::vector<std::string>& converters, const fs::path& name) {
  const auto found = std::ranges::find_if(
      converters, [&](const std::string& each) { return matches_glob(trimmed(glob_of(each)), name); });
  return found != converters.end() ? &*found : nullptr;
}

Folder convert(const std::string& converter, const formats::Source& stored) {
  const process::InterruptScope interrupts;
  const TemporaryFolder work;
  const fs::path in = on_disk(stored, work.path());
  const fs::path out = work.path() / "out";
  fs::create_directory(out);
  const bool prints = command_of(converter).find("{out}") == std::string::npos;
  process::Launch launch{shell_words(command_of(converter)), ".", (prints ? out : work.path()) / "standard output",
                         work.path() / "errors"};
  for (std::string& word : launch.command) word = filled(word, in, out);
  const std::string program = excerpt(launch.command[0]);
  const process::Ending ending = process::run_child(launch);
  if (ending.exit_code != 0)
    fail("the converter {} {}{}", program, ending.description, process::last_lines(launch.standard_error));
  Folder made = folder_at(out);
  if (std::ranges::all_of(made, [](const auto& file) { return file.second.bytes.view().empty(); }))
    fail("the converter {} {}, so nothing was compared", program,
         prints ? "printed nothing" : "wrote nothing into {out}");
  return made;
}

}  // namespace ordito::diff
