#include "formats/side_files.hpp"

#include "base/digest.hpp"
#include "base/text.hpp"
#include "formats/archive/archive.hpp"
#include "formats/table.hpp"

namespace ordito::formats {
namespace {

/// For each mention of a file: its name from the first file's folder, and the file if it is followed.
using Mention = std::function<void(const fs::path&, const Reference&, const std::optional<Source>&)>;

std::vector<Reference> references_in_stored(const Source& source) {
  return references_in(has_side_files(source.path()) ? unpacked(source) : source);
}

/// Each file is looked into once, so cycles end. The first file has all members, also those of its members.
void follow(const Source& first, const Mention& mention) {
  const auto identity = [](const Source& file) {
    return file.folder() != nullptr ? file.path() : resolved(file.path());
  };
  std::deque<std::pair<Source, fs::path>> owners;
  std::set<fs::path> seen{identity(first)};
  const auto look_into = [&](const Source& owner, const fs::path& folder, const std::vector<Reference>& references) {
    for (const Reference& reference : references) {
      if (reference.is_member && first.is_side_file()) continue;
      const fs::path name = (folder / owner.name_beside(reference.name)).lexically_normal();
      std::optional<Source> side;
      if (reference.is_needed || owner.follows(reference.name)) side = owner.beside(reference.name);
      mention(name, reference, side);
      if (side && reference.is_member && seen.insert(identity(*side)).second) owners.emplace_back(*side, name);
    }
  };
  for (look_into(first, {}, references_in(first)); !owners.empty(); owners.pop_front()) {
    const Source& owner = owners.front().first;
    const fs::path& name = owners.front().second;
    at_place(excerpt(name.string(), 200), [&] { look_into(owner, name.parent_path(), references_in_stored(owner)); });
  }
}

struct SideMembers {
  std::vector<std::pair<std::string, Member>> files;
  std::string repeats;  ///< Which of them each later mention means.
  std::set<std::string> left_out;
};

SideMembers members_beside(const Source& source, bool takes_all) {
  SideMembers found;
  std::map<fs::path, std::size_t> numbers{{source.path().filename(), 0}};
  follow(source, [&](const fs::path& name, const Reference& reference, const std::optional<Source>& side) {
    if (!side) found.left_out.insert(name);
    if (!side || !(reference.is_member || takes_all)) return;
    if (const auto [known, is_new] = numbers.try_emplace(name, numbers.size()); is_new) {
      found.files.emplace_back(name, Member{side->bytes(), false, side->path()});
    } else {
      found.repeats += fmt::format("{} after {}\n", known->second, found.files.size());
    }
  });
  return found;
}

}  // namespace

SideFiles side_files(const Source& source, bool with_digest) {
  SideFiles found;
  std::map<fs::path, std::string> digests;
  follow(source, [&](const fs::path& name, const Reference& reference, const std::optional<Source>& side) {
    const auto [known, is_new] = digests.try_emplace(name, reference.name);
    if (is_new && side && with_digest) known->second = digest(side->bytes());
    if (with_digest) found.digest += known->second;
    // A mesh that another names as its texture stays a result of its own.
    if (is_new && name != source.path().filename() && (reference.is_member || !has_side_files(name)))
      found.names.push_back(name);
  });
  if (!found.digest.empty()) found.digest = digest(found.digest);
  return found;
}

std::vector<fs::path> side_names(const fs::path& path) {
  return at_place(path, [&] {
    const Source stored(Bytes(path), path, Reading::details);
    return side_files(has_side_files(path) ? unpacked(stored) : stored, false).names;
  });
}

std::string content_digest(const fs::path& path) {
  std::string own = file_digest(path);
  if (!needs_side_files(path)) return own;
  return own + at_place(path, [&] { return side_files(open_file(path, Reading::geometry)).digest; });
}

void add_side_files(const Source& source, const Source& partner, Content& content) {
  const bool is_unread = std::holds_alternative<Opaque>(content.value);
  SideMembers ours = members_beside(source, is_unread);
  for (const std::string& name : ours.left_out) {
    content.notes.push_back(fmt::format("it refers to {}, which {}, and was not followed", excerpt(name, 200),
                                        name.starts_with('/') ? "is an absolute path" : "is missing"));
  }
  if (Parts* parts = std::get_if<Parts>(&content.value); parts != nullptr && !ours.repeats.empty())
    parts->contents.push_back({"(the files that are named again)", Bytes::owning(std::move(ours.repeats)), Opaque{}});
  if (ours.files.empty()) return;
  SideMembers theirs;
  try {
    if (&partner != &source) theirs = members_beside(partner, is_unread);
  } catch (const Error&) {
    theirs = {};  // Reading that file reports it.
  }
  for (std::size_t i = 0; auto& [own, member] : ours.files) {
    const std::string& other = i < theirs.files.size() ? theirs.files[i++].first : own;
    std::string name = own == other ? own : std::min(own, other) + " or " + std::max(own, other);
    while (content.members.contains(name)) name.insert(0, "again ");
    content.members[name] = std::move(member);
  }
}

std::string SideLabels::operator()(const std::string& name) {
  if (!source_.follows(name)) return name;
  const fs::path normal = fs::path(source_.name_beside(name)).lexically_normal();
  return fmt::format("(file {})", numbers_.try_emplace(normal, numbers_.size() + 1).first->second);
}

}  // namespace ordito::formats
