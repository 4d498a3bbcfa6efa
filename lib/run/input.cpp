#include "run/input.hpp"

#include "formats/table.hpp"
#include "sort/orders.hpp"

namespace ordito::run {

Input::Input(const Options& options) : path_(options.input) {
  for (const Vary what : {Vary::input_order, Vary::input_pose}) {
    if (std::ranges::count(options.vary, what) == 0) continue;
    if (path_.empty()) fail("--vary {} needs --input MESH, and {{in}} in an argument", name_of(what));
    if (options.runs < 2)
      fail("--vary {} would vary nothing: run 1 gets the input as it is, so give --runs 2 or more", name_of(what));
    varied.insert(what);
  }
  if (path_.empty()) return;
  if (!options.command_has(kIn)) fail("no argument has {{in}}, so the command would not be given --input");
  at_place(path_, [&] {
    bytes_ = Bytes::owning(std::string(Bytes(path_).view()));
    if (varied.empty()) return;
    const sort::Records file = sort::read_records(path_, bytes_.view());
    double reach = 0;
    for (const std::array<double, 3>& position : file.pools[0].positions) {
      for (std::size_t k = 0; k < 3; ++k)
        reach = std::max(reach, std::abs(position[k] - file.pools[0].positions[0][k]));
    }
    if (std::isnormal(reach)) size_ = std::ldexp(1, std::ilogb(reach));
  });
}

/// A move may round, so only every other run has one.
sort::Pose Input::pose_of(std::size_t run) const {
  sort::Pose pose = sort::Pose::turn(run - 2);
  if (run % 2 == 1) pose.move = {0.625 * size_, -0.375 * size_, 0.875 * size_};
  return pose;
}

void Input::place(std::size_t run, const fs::path& folder) const {
  if (path_.empty()) return;
  remove_tree(folder);
  fs::create_directory(folder);
  at_place(path_, [&] {
    const bool is_posed = run > 1 && varied.contains(Vary::input_pose);
    const Bytes bytes = is_posed ? Bytes::owning(sort::posed(path_, bytes_.view(), pose_of(run))) : bytes_;
    if (run == 1 || !varied.contains(Vary::input_order)) return write_file(folder / path_.filename(), bytes.view());
    const sort::Records file = sort::read_records(path_, bytes.view());
    write_file(folder / path_.filename(),
               [&](std::ostream& out) { write_records(out, file, shuffled_order(file, run)); });
  });
  for (const fs::path& name : formats::side_names(path_)) {
    const fs::path copy = (folder / name).lexically_normal();
    if (!fs::is_regular_file(path_.parent_path() / name) || !is_within(copy, folder) || is_present(copy)) continue;
    fs::create_directories(copy.parent_path());
    fs::copy_file(path_.parent_path() / name, copy);
  }
}

void Input::restore(std::size_t run, const fs::path& store) const {
  if (run == 1 || !varied.contains(Vary::input_pose)) return;
  for (const fs::path& name : files_under(store)) {
    if (!sort::has_records(name) || fs::is_symlink(store / name)) continue;
    const std::string back =
        at_place(name, [&] { return sort::posed(name, Bytes(store / name).view(), pose_of(run).inverse()); });
    fs::remove(store / name);
    write_file(store / name, back);
  }
}

}  // namespace ordito::run
