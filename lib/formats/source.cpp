#include "formats/source.hpp"

#include "base/project.hpp"
#include "base/text.hpp"

namespace ordito::formats {

Source Source::member(const Folder& folder, const std::string& name) const {
  constexpr int kDeepest = 8;
  if (depth_ == kDeepest) fail("archives are nested past the limit of 8 levels");
  const Member& member = folder.at(name);
  if (!member.path.empty()) return side_file(member.bytes, member.path);
  Source source = with(member.bytes);
  source.holder_ = std::exchange(source.path_, name);
  source.folder_ = &folder;
  source.is_side_file_ = false;
  ++source.depth_;
  return source;
}

Source Source::side_file(Bytes bytes, fs::path path) const {
  Source source = with(std::move(bytes));
  source.path_ = std::move(path);
  source.is_side_file_ = true;
  if (folder_ == nullptr) source.allowance_ = std::make_shared<Allowance>(source.view().size());
  return source;
}

fs::path Source::path_beside(const std::string& name) const {
  const fs::path path = path_.parent_path() / name;
  return folder_ != nullptr ? path.lexically_normal() : path;
}

std::string Source::name_beside(std::string name) const {
  const fs::path path = path_beside(name);
  if (folder_ != nullptr ? !folder_->contains(path) : !is_present(path)) std::ranges::replace(name, '\\', '/');
  return name;
}

bool Source::has_beside(const std::string& name) const {
  const fs::path path = path_beside(name_beside(name));
  std::error_code ignored;
  return folder_ != nullptr ? folder_->contains(path) && !folder_->at(path).is_link
                            : fs::is_regular_file(path, ignored);
}

Source Source::beside(const std::string& written) const {
  const std::string name = name_beside(written);
  const fs::path path = path_beside(name);
  return at_place(excerpt(name, 200), [&] {
    if (folder_ != nullptr) {
      if (!has_beside(name)) fail("the archive has no such file, and nothing outside it is read");
      return side_file(folder_->at(path).bytes, path);
    }
    if (is_present(path) && !may_refer_to(path_, path))
      fail("it lies outside the project, which is the repository, the working folder or a folder that you name");
    if (std::error_code ignored; fs::is_fifo(path, ignored)) fail("this is a pipe, not a file");
    return side_file(Bytes(path), path);
  });
}

}  // namespace ordito::formats
