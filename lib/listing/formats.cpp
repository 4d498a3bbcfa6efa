#include "base/text.hpp"
#include "formats/format.hpp"
#include "formats/side_files.hpp"
#include "listing/listing.hpp"

namespace ordito::listing {

using namespace render;

Report file_formats() {
  Json entries = Json::array();
  std::vector<Row> rows{{"Format", "Names", "Compared as", "Audit"}};
  for (const formats::Format& format : formats::known_formats()) {
    const Row extensions(format.extensions.begin(), format.extensions.end());
    const bool audited = format.holds == formats::Holds::surface;
    entries.push_back(
        {{"name", format.name}, {"extensions", extensions}, {"compared_as", format.compared_as}, {"audited", audited}});
    rows.push_back(
        {format.name, extensions.empty() ? "any" : joined(extensions, " "), format.compared_as, audited ? "yes" : "-"});
  }
  Document page;
  page.table(std::move(rows), "llll");
  return {"formats", Status::passed, {{"formats", entries}}, page};
}

Report side_files(const std::vector<std::string>& paths) {
  Json entries = Json::array();
  std::vector<Row> rows{{"File", "Refers to"}};
  for (const std::string& path : paths) {
    const std::vector<fs::path> found = formats::side_names(path);
    const Row names(found.begin(), found.end());
    entries.push_back({{"path", path}, {"refers_to", names}});
    rows.push_back({path, names.empty() ? "-" : joined(names, ", ")});
  }
  Document page;
  page.table(std::move(rows), "ll");
  return {"formats", Status::passed, {{"files", entries}}, page};
}

}  // namespace ordito::listing
