// What a zip or a tar stands for: a checkpoint, NumPy's arrays, or a folder.
#include "base/text.hpp"
#include "formats/archive/archive.hpp"
#include "formats/readers.hpp"
#include "formats/tensor/npy.hpp"

namespace ordito::formats {

Content read_tar(Source& source) { return {"", {}, Archive{}, read_members(source)}; }

Content read_zip(Source& source) {
  Content content{"", {}, Archive{}, read_members(source)};
  const Folder& members = content.members;
  if (members.empty()) return content;
  const std::string& last = members.rbegin()->first;
  const std::string top = last.substr(0, last.find('/') + 1);
  if (!members.contains(top + "data.pkl") ||
      !(members.contains(top + "version") || members.contains(top + ".data/version")))
    return content;
  try {
    return read_checkpoint(source, members, top);
  } catch (const Unsupported& reason) {
    content.notes.push_back(fmt::format("compared as a folder, because {}", reason.what()));
    return content;
  }
}

Content read_npz(Source& source) {
  constexpr std::string_view kExtension = ".npy";
  Folder members = read_members(source);
  Parts parts;
  for (const auto& [name, member] : members) {
    if (name.ends_with(kExtension) && name != kExtension && !member.is_link)
      parts.contents.push_back({name, member.bytes, Opaque{}});
  }
  for (Content& part : parts.contents) {
    Source array = source.member(members, part.name);
    try {
      part.value = at_place(excerpt(part.name, 200), [&] { return read_npy(array); });
    } catch (const Unsupported&) {
      part.value = Opaque{};
    }
    members.erase(part.name);
    part.name.resize(part.name.size() - kExtension.size());
  }
  return {"", {}, std::move(parts), std::move(members)};
}

}  // namespace ordito::formats
