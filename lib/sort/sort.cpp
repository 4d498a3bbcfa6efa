#include "sort/sort.hpp"

#include "base/text.hpp"
#include "sort/orders.hpp"

namespace ordito::sort {

render::Report perform(const fs::path& from, const fs::path& to) {
  if (lower_case(from.extension().string()) != lower_case(to.extension().string()))
    fail("{}: sort keeps a file's format, so the name must end as {} does", to.string(), from.string());
  check_writable(to);
  const Bytes bytes = at_place(from, [&] { return Bytes(from); });
  const Records file = at_place(from, [&] { return read_records(from, bytes.view()); });
  write_file(to, [&](std::ostream& out) { at_place(from, [&] { write_records(out, file, canonical_order(file)); }); });
  const std::size_t vertices = file.pools[0].records.size();
  render::Document page;
  page.paragraph(fmt::format("{}: {} and {}, in order.", render::shown(to.string()),
                             counted(vertices, "vertex", "vertices"), counted(file.faces.size(), "face")));
  return {"sort",
          Status::passed,
          {{"path", to.string()}, {"vertices", vertices}, {"faces", file.faces.size()}},
          std::move(page)};
}

}  // namespace ordito::sort
