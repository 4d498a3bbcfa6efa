#include "diff/listing.hpp"

#include "base/text.hpp"

namespace ordito::diff {

Stored stored_at(const fs::path& path, const fs::path& name) {
  return {{at_place(path, [&] { return Bytes(path); }), path, formats::Reading::details}, path, name};
}

std::string array_name(const fs::path& file) { return (file.stem().extension() == ".npy" ? file.stem() : file).stem(); }

Listing::Listing(const fs::path& folder) : folder_(folder) {
  for (const fs::path& name : files_under(folder)) names_.insert(name);
}

Listing::Listing(const Stored& owner, const Folder& members) : owner_(&owner), members_(&members) {
  for (const auto& [name, member] : members) names_.insert(name);
}

bool Listing::has_file(const std::string& name) const {
  std::error_code ignored;
  if (!names_.contains(name)) return false;
  return members_ != nullptr ? !members_->at(name).is_link : fs::is_regular_file(folder_ / name, ignored);
}

bool Listing::is_link(const std::string& name) const {
  return members_ != nullptr ? members_->at(name).is_link : fs::is_symlink(folder_ / name);
}

std::string Listing::link(const std::string& name) const {
  if (members_ != nullptr) return std::string(members_->at(name).bytes.view());
  const fs::path path = folder_ / name;
  if (!fs::is_symlink(path)) fail("{}: it is a pipe, socket or device, which cannot be compared", path.string());
  return fs::read_symlink(path);
}

Stored Listing::operator[](const std::string& name) const {
  if (members_ == nullptr) return stored_at(folder_ / name, name);
  const std::string place = owner_->place + ": " + excerpt(name, 200);
  return {at_place(place, [&] { return owner_->source.member(*members_, name); }), place, name};
}

}  // namespace ordito::diff
