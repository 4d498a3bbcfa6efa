#include "base/text.hpp"
#include "formats/format.hpp"
#include "formats/side_files.hpp"
#include "listing/listing.hpp"

namespace ordito::listing {
namespace {

using namespace render;

struct FormatEntry {
  std::string name;
  Row extensions;
  std::string compared_as;
  bool audited = false;
};

void map_json(JsonForm& form, FormatEntry& entry) {
  form("name", entry.name);
  form("extensions", entry.extensions);
  form("compared_as", entry.compared_as);
  form("audited", entry.audited);
}

struct Formats {
  std::vector<FormatEntry> entries;
};

void map_json(JsonForm& form, Formats& result) { form("formats", result.entries); }

struct FileEntry {
  std::string path;
  Row refers_to;
};

void map_json(JsonForm& form, FileEntry& entry) {
  form("path", entry.path);
  form("refers_to", entry.refers_to);
}

struct FileEntries {
  std::vector<FileEntry> entries;
};

void map_json(JsonForm& form, FileEntries& result) { form("files", result.entries); }

}  // namespace

Report file_formats() {
  Formats result;
  std::vector<Row> rows{{"Format", "Names", "Compared as", "Audit"}};
  for (const formats::Format& format : formats::known_formats()) {
    const Row extensions(format.extensions.begin(), format.extensions.end());
    const bool audited = format.holds == formats::Holds::surface;
    result.entries.push_back({format.name, extensions, format.compared_as, audited});
    rows.push_back(
        {format.name, extensions.empty() ? "any" : joined(extensions, " "), format.compared_as, audited ? "yes" : "-"});
  }
  Document page;
  page.table(std::move(rows), "llll");
  return {"formats", Status::passed, members_of(result), page};
}

Report side_files(const std::vector<std::string>& paths) {
  FileEntries result;
  std::vector<Row> rows{{"File", "Refers to"}};
  for (const std::string& path : paths) {
    const std::vector<fs::path> found = formats::side_names(path);
    const Row names(found.begin(), found.end());
    result.entries.push_back({path, names});
    rows.push_back({path, names.empty() ? "-" : joined(names, ", ")});
  }
  Document page;
  page.table(std::move(rows), "ll");
  return {"formats", Status::passed, members_of(result), page};
}

}  // namespace ordito::listing
