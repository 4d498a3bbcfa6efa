// It walks back from each output that fails the gate, through what differs, until it finds a step whose inputs do not.
#include "run/why/steps.hpp"

#include <sys/stat.h>

#include "base/text.hpp"
#include "run/why/pairing.hpp"
#include "run/why/trials.hpp"

namespace ordito::run {
namespace {

using diff::Kind;
using process::Record;

/// A followed run.
struct Followed {
  fs::path folder;
  Record record;
  std::map<std::string, std::size_t> outputs = {};  ///< Media, by their names in the store.
};

Followed take_record(const Runner& runner, const Runner::Outcome& outcome, const fs::path& folder) {
  Followed run{folder, process::read_record(folder)};
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::size_t> latest;
  for (std::size_t i = 0; i < run.record.media.size(); ++i)
    latest[{run.record.media[i].device, run.record.media[i].inode}] = i;
  for (const auto& [name, digest] : outcome.files) {
    struct stat status {};
    const fs::path original = runner.original_of(outcome, name);
    const auto medium =
        stat(original.c_str(), &status) == 0 ? latest.find({status.st_dev, status.st_ino}) : latest.end();
    if (medium == latest.end() || run.record.media[medium->second].products.empty()) continue;
    run.outputs[name] = medium->second;
    if (name != kStdout) run.record.media[medium->second].path = resolved(original);
  }
  return run;
}

std::string escaped(const std::string& text) {
  std::string pattern;
  for (const char c : text)
    pattern +=
        std::string_view(R"(\^$.|?*+()[{)").find(c) == std::string_view::npos ? std::string{c} : std::string{'\\', c};
  return pattern;
}

class Walk {
 public:
  Walk(const Runner& runner, const diff::Options& gate, const Followed& first, const Followed& second)
      : runner_(runner),
        gate_(gate),
        first_(first),
        second_(second),
        a_(first.record),
        b_(second.record),
        pairing_(a_, b_) {}

  void start_from(const diff::FileDifference& file) {
    const auto output = first_.outputs.find(file.path);
    if (output == first_.outputs.end()) return unwritten_.push_back(file.path);
    if (passes_on(output->second, std::nullopt, kEnd, kEnd)) return;
    // Its parts are equal, so what differs is their order or what was not seen of them.
    const std::vector<std::size_t>& products = a_.media[output->second].products;
    if (products.size() > 1) {
      blame_order(output->second);
    } else {
      explain(a_.products[products[0]].step, kEnd, name_of(output->second), file.kind);
    }
  }

  [[nodiscard]] Culprits culprits() const {
    Culprits found;
    for (const auto& [number, step] : blamed_) {
      found.steps.push_back(step);
      found.seen.push_back(a_.steps[number]);
    }
    found.only = pattern(blamed_);
    for (const auto& heir : heirs_) found.heirs.emplace_back(heir.second, pattern({heir}));
    found.is_order = is_order_;
    if (shown_.size() > 1) found.graph = graph();
    if (!unwritten_.empty())
      found.notes.push_back("No step was seen to write " + render::some_of(unwritten_) + " in both runs.");
    if (!unseen_.empty()) {
      found.notes.push_back("What went into " + render::some_of({unseen_.begin(), unseen_.end()}) +
                            " could not be copied, and counts as equal where its writer's inputs were.");
    }
    return found;
  }

 private:
  static constexpr std::uint64_t kEnd = UINT64_MAX;

  [[nodiscard]] std::string name_of(std::size_t medium) const {
    return a_.media[medium].path.empty() ? "a pipe" : runner_.name_of(a_.media[medium].path);
  }

  [[nodiscard]] std::size_t common_parent(const std::vector<std::size_t>& products) const {
    std::set<std::size_t> steps;
    for (const std::size_t product : products) steps.insert(a_.products[product].step);
    while (steps.size() > 1) steps.insert(a_.steps[steps.extract(*steps.rbegin()).value()].parent.value_or(0));
    return *steps.begin();
  }

  void blame(std::size_t number, const std::string& output, Kind kind) {
    const auto [entry, is_new] = blamed_.try_emplace(number, Step{render::masked(a_.steps[number].command)});
    Step& step = entry->second;
    step.outputs.push_back(output);
    step.kinds.push_back(kind);
    shown_.insert(number);
    if (!is_new) return;
    if (a_.steps[number].has_hidden_inputs)
      step.notes.emplace_back("It also read from a socket or through io_uring, which is not followed.");
    if (const auto allowed = allowed_.find(number); allowed != allowed_.end())
      step.notes.push_back("Its input " + allowed->second + " differs too, in a way that the gate allows.");
  }

  void blame_order(std::size_t medium) {
    if (!ordered_.insert(medium).second) return;
    is_order_ = true;
    blame(common_parent(a_.media[medium].products), name_of(medium), Kind::reordered);
  }

  void explain(std::size_t step, std::uint64_t time, const std::string& output, Kind kind) {
    shown_.insert(step);
    if (!inherits(step, time)) return blame(step, output, kind);
    constexpr std::size_t kMostHeirs = 3;
    if (heirs_.size() < kMostHeirs)
      heirs_.try_emplace(step, Step{render::masked(a_.steps[step].command), {output}, {kind}});
  }

  /// Whether anything that the step had been given by then differs. If so, that is explained in turn.
  bool inherits(std::size_t number, std::uint64_t time) {
    bool differs = was_started_otherwise(number);
    for (const process::Input& input : a_.steps[number].inputs) {
      const bool is_pipe = a_.media[input.medium].path.empty();
      if (input.first_read < time)
        differs = passes_on(input.medium, number, is_pipe ? time : std::min(time, input.last_read), time) || differs;
    }
    return differs;
  }

  bool was_started_otherwise(std::size_t number) {
    const process::Step& step = a_.steps[number];
    if (!step.parent) return false;
    const auto [known, is_new] = starts_.try_emplace(number, false);
    if (!is_new) return known->second;
    const std::optional<std::size_t> partner = pairing_.step(number);
    const auto alike = [&](const std::string& x, const std::string& y) { return pairing_.alike_words(x, y); };
    if (!partner || !std::ranges::equal(step.command, b_.steps[*partner].command, alike)) {
      known->second = true;
      explain(*step.parent, step.start, "the command line of " + fs::path(step.command[0]).filename().string(),
              Kind::changed);
    } else if (step.environment != b_.steps[*partner].environment) {
      known->second = inherits(*step.parent, step.start);
    }
    if (known->second) edges_.insert({*step.parent, number, "starts", true});
    return known->second;
  }

  /// Whether what others had written there by `written` differs.
  bool passes_on(std::size_t medium, std::optional<std::size_t> reader, std::uint64_t written, std::uint64_t time) {
    bool differs = false;
    std::vector<std::size_t> partners;
    for (const std::size_t number : a_.media[medium].products) {
      const process::Product& product = a_.products[number];
      if (product.step == reader || product.first_write > written) continue;
      const bool is_other = carries_difference(number, std::min(time, product.last_write), !reader);
      differs = differs || is_other;
      partners.push_back(pairing_.product(number).value_or(0));
      if (!reader) continue;
      shown_.insert(product.step);
      edges_.insert({product.step, *reader, name_of(medium), is_other});
      if (tolerated_.contains(number)) allowed_.emplace(*reader, name_of(medium));
    }
    if (differs || !reader || std::ranges::is_sorted(partners)) return differs;
    blame_order(medium);
    return true;
  }

  bool carries_difference(std::size_t number, std::uint64_t time, bool is_output) {
    // It counts as equal while it is being explained, for steps that talk to each other.
    const auto [known, is_new] = products_.try_emplace(number, false);
    if (!is_new) return known->second;
    const process::Product& product = a_.products[number];
    const std::optional<std::size_t> partner = pairing_.product(number);
    if (partner && (!product.is_seen || !b_.products[*partner].is_seen)) {
      const bool differs = inherits(product.step, time + 1);
      if (!differs) unseen_.insert(name_of(product.medium));
      return known->second = differs;
    }
    const std::optional<Kind> kind = partner ? failing_kind(number, *partner, is_output) : Kind::changed;
    if (kind) explain(product.step, time + 1, name_of(product.medium), *kind);
    return known->second = kind.has_value();
  }

  std::optional<Kind> failing_kind(std::size_t number, std::size_t partner, bool is_output) {
    constexpr std::size_t kLongestName = 4096;
    const std::array copies{process::copy_of(number, first_.folder), process::copy_of(partner, second_.folder)};
    const auto bytes = [&](int side) { return fs::exists(copies[side]) ? Bytes(copies[side]) : Bytes(); };
    const Bytes x = bytes(0);
    const Bytes y = bytes(1);
    if (x.view() == y.view()) return std::nullopt;
    // As when a script asks mktemp for a name.
    const bool is_short = std::max(x.view().size(), y.view().size()) < kLongestName;
    if (!is_output && is_short && a_.media[a_.products[number].medium].path.empty() &&
        pairing_.alike(x.view(), y.view()))
      return std::nullopt;
    if (x.view().empty() || y.view().empty()) return Kind::changed;
    // By its own name, which picks the reader and the user's rules.
    const TemporaryFolder both(first_.folder / "pair");
    const fs::path name = fs::path(name_of(a_.products[number].medium)).relative_path();
    for (const int side : {0, 1}) {
      fs::create_directories((both.path() / std::to_string(side) / name).parent_path());
      fs::create_hard_link(copies[side], both.path() / std::to_string(side) / name);
    }
    const diff::Differences found = diff::compare_parts(both.path() / "0", both.path() / "1", gate_);
    if (found.status != Status::passed) return found.status == Status::failed ? found.kind : Kind::changed;
    if (found.kind != Kind::metadata) tolerated_.insert(number);
    return std::nullopt;
  }

  /// For each culprit, the pattern that chooses the fewest other steps.
  [[nodiscard]] std::string pattern(const std::map<std::size_t, Step>& culprits) const {
    constexpr std::size_t kMostPatterns = 8;
    std::set<std::string> patterns;
    for (const auto& [number, step] : culprits) {
      const auto chooses = [&, number = number](const std::string& some) {
        return process::is_chosen(some, a_.steps[number].command);
      };
      if (std::ranges::any_of(patterns, chooses)) continue;
      const std::string program = escaped(fs::path(step.command[0]).filename());
      // Whole words only, and with more of the arguments that both runs gave it while other steps match too.
      const std::vector<std::string>& words = step.command;
      const std::size_t first = words.size() > 1 && !words[1].starts_with('-') && is_interpreter(program) ? 1 : 0;
      std::string stem = first == 0 ? "(^|/)" + program : "[ /]" + escaped(fs::path(words[1]).filename());
      std::vector<std::string> candidates{stem + "( |$)", "^([^ ]*/)?" + program + "( |$)"};
      const std::optional<std::size_t> partner = pairing_.step(number);
      const std::vector<std::string>& others = partner ? b_.steps[*partner].command : words;
      for (std::size_t i = first + 1; i < std::min(words.size(), others.size()) && words[i] == others[i]; ++i)
        candidates.push_back((stem += " " + escaped(words[i])) + "( |$)");
      std::erase_if(candidates, [&](const std::string& some) {
        return !chooses(some) || process::is_chosen(some, a_.steps[0].command);
      });
      if (candidates.empty() || patterns.size() == kMostPatterns) return "";
      patterns.insert(std::ranges::min(candidates, {}, [&](const std::string& some) {
        return std::ranges::count_if(a_.steps,
                                     [&](const process::Step& each) { return process::is_chosen(some, each.command); });
      }));
    }
    return joined(std::vector(patterns.begin(), patterns.end()), "|");
  }

  [[nodiscard]] static bool is_interpreter(const std::string& program) {
    constexpr std::array kNames{"python", "perl", "ruby", "node", "julia", "Rscript", "sh", "bash"};
    return std::ranges::any_of(kNames, [&](const char* name) { return program.starts_with(name); });
  }

  [[nodiscard]] Json graph() const {
    constexpr std::size_t kMostSteps = 60;
    std::set<std::size_t> chosen;
    for (const auto& [number, step] : blamed_) {
      if (chosen.size() < kMostSteps) chosen.insert(number);
    }
    std::set<std::size_t> heirs;
    for (const auto& [from, to, name, differs] : edges_) {
      if (differs) heirs.insert(to);
    }
    for (const std::set<std::size_t>* some : {&std::as_const(heirs), &shown_}) {
      for (auto step = some->begin(); step != some->end() && chosen.size() < kMostSteps; ++step) chosen.insert(*step);
    }
    Json picture{{"programs", Json::array()}, {"edges", Json::array()}, {"all", a_.steps.size()}};
    for (const std::size_t step : chosen) {
      picture["programs"].push_back({{"command", render::shown(shell_line(render::masked(a_.steps[step].command)))},
                                     {"role", blamed_.contains(step) ? "culprit"
                                              : heirs.contains(step) ? "heir"
                                                                     : "steady"}});
    }
    const auto row = [&](std::size_t step) { return std::distance(chosen.begin(), chosen.find(step)); };
    for (const auto& [from, to, name, differs] : edges_) {
      if (chosen.contains(from) && chosen.contains(to))
        picture["edges"].push_back(
            {{"from", row(from)}, {"to", row(to)}, {"name", render::shown(name)}, {"differs", differs}});
    }
    return picture;
  }

  const Runner& runner_;
  const diff::Options& gate_;
  const Followed& first_;
  const Followed& second_;
  const Record& a_;
  const Record& b_;
  Pairing pairing_;
  std::map<std::size_t, bool> products_;  ///< Whether each that was looked at differs.
  std::map<std::size_t, bool> starts_;    ///< Likewise for what a step was started with.
  std::set<std::size_t> tolerated_;       ///< Products whose data differ within the gate.
  std::map<std::size_t, std::string> allowed_;
  std::set<std::size_t> ordered_;
  std::map<std::size_t, Step> blamed_;
  std::map<std::size_t, Step> heirs_;
  bool is_order_ = false;
  std::set<std::size_t> shown_;
  std::set<std::tuple<std::size_t, std::size_t, std::string, bool>> edges_;
  std::vector<std::string> unwritten_;
  std::set<std::string> unseen_;
};

/// For a command that is one program, what the first runs showed is all there is to say.
Step whole_command(const Result& result) {
  Step step{render::masked(result.options.command)};
  const auto failed = std::ranges::find(result.groups, Status::failed, &Group::status);
  for (const diff::FileDifference& file : failed->files) {
    if (file.status == Status::passed) continue;
    step.outputs.push_back(file.path);
    step.kinds.push_back(file.kind);
  }
  return step;
}

}  // namespace

Culprits find_steps(Runner& runner, const Result& result, const diff::Options& gate, std::size_t most_runs,
                    double timeout, Console& console) {
  console.note("following the command's steps");
  const TemporaryFolder records;
  Culprits found;
  try {
    SecondGuard guard;
    const Runner::Outcome outcome = runner.run(1, {}, timeout, records.path() / "first");
    guard.after_first_run();
    const Followed first = take_record(runner, outcome, records.path() / "first");
    found.may_have_threads = first.record.has_threads;
    found.seen = first.record.steps;
    if (first.record.steps.size() == 1) {
      found.steps.push_back(whole_command(result));
      return found;
    }
    const fs::path store = runner.retain(outcome, "trial");
    for (std::size_t number = 2; number <= most_runs; ++number) {
      guard.before_last_run();  // So that every step's timestamps differ, or none.
      const Runner::Outcome next = runner.run(number, {}, timeout, records.path() / "second");
      if (next.digest == outcome.digest) continue;
      const diff::Differences differences = diff::compare_folders(store, next.store, gate);
      if (differences.status == Status::passed) continue;
      const Followed second = take_record(runner, next, records.path() / "second");
      Walk walk(runner, gate, first, second);
      for (const diff::FileDifference& file : differences.files) {
        if (file.status != Status::passed) walk.start_from(file);
      }
      found = walk.culprits();
      found.may_have_threads = first.record.has_threads;
      return found;
    }
    found.notes.push_back(
        fmt::format("No step is named, since {} passed while they were followed.", counted(most_runs, "run")));
  } catch (const Error& error) {
    found.notes.push_back("The steps could not be followed: " + one_line(error) + ".");
  }
  return found;
}

}  // namespace ordito::run
