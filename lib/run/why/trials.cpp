#include "run/why/trials.hpp"

#include "base/digest.hpp"
#include "base/text.hpp"
#include "protocol.hpp"

namespace ordito::run {

using Outcome = Trial::Outcome;

std::string one_line(const Error& error) {
  const std::vector<std::string_view> lines = split_lines(error.what());
  std::string line(trimmed(lines.front()));
  if (lines.size() > 1) line += ": " + std::string(trimmed(lines.back().substr(lines.back().find('|') + 1)));
  return line;
}

Trial Trials::make(Trial trial, const process::Conditions& conditions, std::size_t runs, diff::Kind tolerated) {
  const auto earlier = std::ranges::find(made_, trial.id, &Trial::id);
  Seen& seen = seen_[trial.id];
  if (earlier != made_.end() && (seen.tolerated == tolerated || seen.failing.empty()) &&
      (earlier->outcome != Outcome::equal || earlier->runs >= runs))
    return *earlier;
  console_.note(fmt::format("trial {}: up to {} with {}", ++count_, counted(runs, "run"), printable(trial.change)));
  try {
    seen = {tolerated};
    run(trial, seen, conditions, runs);
  } catch (const Error& error) {
    trial = {trial.id, trial.change, trial.setting, Outcome::not_made, {}, {}, one_line(error)};
  }
  if (earlier != made_.end()) made_.erase(earlier);
  return made_.emplace_back(std::move(trial));
}

void Trials::run(Trial& trial, Seen& seen, const process::Conditions& conditions, std::size_t runs) {
  const auto is_seeded = [](const process::Conditions& some) {
    return some.environment.contains(protocol::kRandom) || (some.held.seed && !some.held.is_idle);
  };
  const bool is_random = is_seeded(conditions) || std::ranges::any_of(conditions.confined, is_seeded);
  last_was_random_ = last_was_random_ || is_random;
  last_was_plain_ = false;
  SecondGuard guard;
  const Runner::Outcome first = runner_.run(1, conditions, timeout_);
  guard.after_first_run();
  last_was_random_ = is_random;
  last_was_plain_ = trial.id == "none";
  seen.tally = first.tally;
  const fs::path store = runner_.retain(first, "trial");
  diff::Kind kind = diff::Kind::identical;
  std::size_t done = 1;
  double seconds = first.seconds;
  for (trial.outcome = Outcome::equal; done < runs && trial.outcome == Outcome::equal;) {
    console_.progress(printable(trial.change), static_cast<double>(done) / static_cast<double>(runs));
    if (++done == runs) guard.before_last_run();
    const Runner::Outcome next = runner_.run(done, conditions, timeout_);
    seconds += next.seconds;
    if (next.digest == first.digest) continue;
    const diff::Differences found = diff::compare_folders(store, next.store, gate_);
    kind = graver(kind, found.kind);
    for (const diff::FileDifference& file : found.files) {
      if (file.status == Status::passed) continue;
      seen.failing.insert(file.path);
      if (file.status == Status::error || graver(file.kind, seen.tolerated) != seen.tolerated)
        trial.outcome = Outcome::differs;
    }
  }
  if (done > 1) trial.kind = kind;
  trial.runs = done;
  trial.seconds = seconds / static_cast<double>(done);
  if (trial.outcome != Outcome::equal || !fs::exists(runner_.retained("run-1"))) return;
  against_plain_[trial.id] = diff::compare_folders(runner_.retained("run-1"), store, gate_).files;
  remove_tree(texts_.path() / digest(trial.id));
  for (const diff::FileDifference& file : against_plain_[trial.id]) {
    if (file.kind == diff::Kind::changed && fs::is_regular_file(store / file.path) &&
        Bytes(store / file.path).view().find('\0') == std::string_view::npos)
      outputs::move_path(store / file.path, texts_.path() / digest(trial.id) / file.path);
  }
}

std::optional<std::string> Trials::change_in_steady_lines(const fs::path& store, const fs::path& name,
                                                          const std::vector<Group>& plain) const {
  if (!fs::is_regular_file(store / name)) return std::nullopt;
  std::vector<Bytes> texts{Bytes(store / name)};
  for (const Group& group : plain) {
    const fs::path file = runner_.retained(fmt::format("run-{}", group.runs[0])) / name;
    if (fs::is_regular_file(file)) texts.emplace_back(file);
  }
  std::vector<std::vector<std::string_view>> lines;
  for (const Bytes& text : texts) {
    if (lines.emplace_back(split_lines(text.view())).size() != lines[0].size()) return std::nullopt;
  }
  if (lines.size() < 3) return std::nullopt;
  std::array<std::string, 2> steady;
  for (std::size_t i = 0; i < lines[0].size(); ++i) {
    const bool agree =
        std::all_of(lines.begin() + 2, lines.end(), [&](const auto& run) { return run[i] == lines[1][i]; });
    for (const int side : {0, 1}) steady[side] += agree ? lines[1 - side][i] : "\n";
  }
  const TemporaryFolder both(texts_.path() / "pair");
  for (const int side : {0, 1}) {
    fs::create_directory(both.path() / std::to_string(side));
    write_file(both.path() / std::to_string(side) / kStdout, steady[side]);
  }
  const diff::Differences found = diff::compare_parts(both.path() / "0", both.path() / "1", gate_);
  if (found.kind != diff::Kind::changed || found.status == Status::passed || !found.files[0].details)
    return std::nullopt;
  return found.files[0].details->first;
}

std::optional<std::string> Trials::change_by(const Trial& trial, const std::vector<Group>& plain) const {
  constexpr double kMuchFurther = 100;
  if (!against_plain_.contains(trial.id)) return std::nullopt;
  const auto lines_of = [](const diff::Details& details) {
    return details.counts.contains("lost_lines") ? details.counts.at("lost_lines") : 0;
  };
  for (const diff::FileDifference& cured : against_plain_.at(trial.id)) {
    if (cured.kind != diff::Kind::changed || !cured.details) continue;
    const std::string name = output_in_words(cured.path);
    if (const auto line = change_in_steady_lines(texts_.path() / digest(trial.id), cured.path, plain))
      return fmt::format("{} changes where the plain runs agree ({})", name, *line);
    const auto is_as_far = [&](const diff::FileDifference& file) {
      return file.path == cured.path && file.details &&
             (file.kind == diff::Kind::changed || cured.details->spread.differing > 0) &&
             kMuchFurther * file.details->spread.absolute >= cured.details->spread.absolute &&
             (lines_of(*cured.details) == 0 || 2 * lines_of(*file.details) > lines_of(*cured.details));
    };
    if (std::ranges::any_of(plain, [&](const Group& group) { return std::ranges::any_of(group.files, is_as_far); }))
      continue;
    return fmt::format("{} differs from the plain runs far more than they do from each other ({})", name,
                       cured.details->first);
  }
  return std::nullopt;
}

void Trials::end_plainly() {
  if (last_was_plain_) return;
  console_.note("one more run, without the conditions of the trials");
  try {
    static_cast<void>(runner_.run(1, {}, timeout_));
    last_was_random_ = false;
  } catch (const Error& error) {
    console_.warn(error.what());
  }
}

}  // namespace ordito::run
