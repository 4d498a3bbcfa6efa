#include "audit/audit.hpp"

#include "base/text.hpp"
#include "command.hpp"
#include "device.hpp"
#include "diff/convert.hpp"
#include "formats/table.hpp"

namespace ordito::app {
namespace {

/// YAML users write true and false for on and off.
audit::Modes to_modes(const std::string& text) {
  const std::string word = lower_case(trimmed(text));
  if (word == "true" || word == "false") return word == "true" ? audit::Modes::on : audit::Modes::off;
  return to_enum<audit::Modes>(word);
}

class Audit final : public Command {
 public:
  Audit(const std::string& command, const std::string& about, const std::string& example)
      : Command(command, about, example) {
    options_.command = command;
    operands_name = "MESH";
    operands_help = "Meshes, folders of them, and key=value settings";
    take_specs("inputs");
    take_threads();
    add_work();
    add_modes();
    add_arrays();
    add_gate();
  }

 private:
  void add_work() {
    Values names;
    Values defaults;
    for (const kernels::Operation* operation : kernels::operations()) {
      names.emplace_back(operation->name);
      if (operation->by_default) defaults.emplace_back(operation->name);
    }
    Values choices{"all", "none"};
    choices.insert(choices.end(), names.begin(), names.end());
    const bool general = name == "audit";
    settings.add({"inputs", "", Type::paths, "", "", into(options_.inputs)});
    settings.add({"ops",
                  general ? "--ops" : "",
                  Type::words,
                  "LIST",
                  fmt::format("Of {}; all; or none, for the defects alone (default: {})", joined(names, ", "),
                              joined(defaults, ", ")),
                  {[this](const std::string& text) { add_operation(lower_case(text)); },
                   general ? Values{} : Values{name}, choices}});
    settings.add({"runs", "--runs", Type::value, "N", "Runs for each operation, device and mode",
                  count_into(options_.runs, 1, 1'000'000)});
    settings.add({"device", "--device", Type::words, "LIST",
                  "Of cpu, sim, cuda, cuda:N (default: cpu and every GPU, or cpu,sim)",
                  offering({"cpu", "sim", "cuda"}, parsed_into(options_.devices, hardware::DeviceId::parse))});
    settings.add({"sample.seed", "--seed", Type::value, "S", "Below 0, each run draws its own",
                  seed_into(options_.seed, UINT64_MAX)});
    settings.add({"sample.samples", "--samples", Type::value, "N", "Points for sample and gradient",
                  count_into(options_.samples, 1, kernels::kMaxSamples)});
    settings.add({"dtype", "--dtype", Type::value, "TYPE",
                  "float32 or float64 (default: float32, unless that would deform a mesh)", into(options_.dtype)});
    settings.add({"obj_reader", "--obj-reader", Type::value, "NAME",
                  "ordito, or tinyobjloader to see the mesh as that loads it", into(options_.obj_reader)});
    settings
        .add({"save", "--save", Type::path, "FILE", "One operation's first output, as .npy or, for sample, .ply",
              into(options_.save)})
        .is_written = true;
    settings.add({"ignore", "--ignore", Type::list, "GLOB", "Leave out these files of a folder; repeatable",
                  into(options_.ignore)});
    settings.add({"convert", "--convert", Type::list, "GLOB=COMMAND",
                  "Audit the mesh that COMMAND makes of {in} in {out}; repeatable",
                  checked_into(options_.convert, diff::check_converter)});
    take_shard(options_.shard, "inputs");
    settings.add({"resume", "--resume", Type::flag, "", "Take the files that the results folder notes as finished",
                  into(options_.resume)});
  }

  /// An operation's own subcommand runs that one, whatever a spec says.
  void add_operation(const std::string& typed) {
    const std::string& operation = name == "audit" ? typed : name;
    options_.all_operations = options_.all_operations || operation == "all";
    options_.no_operations = options_.no_operations || operation == "none";
    if (operation != "all" && operation != "none") options_.operations.push_back(&kernels::operation_named(operation));
  }

  void add_modes() {
    settings.add({"deterministic", "--deterministic", Type::value, "MODE", "on, off or both",
                  offering(all_names<audit::Modes>(), parsed_into(options_.modes, to_modes, name_of<audit::Modes>))});
    for (const kernels::Operation* operation : kernels::operations()) {
      settings.add({fmt::format("{}.deterministic", operation->name),
                    fmt::format("--{}-deterministic", operation->name), Type::value, "MODE",
                    "Overrides --deterministic for this operation",
                    offering(all_names<audit::Modes>(), parsed_into(options_.own_modes[operation], to_modes))});
    }
  }

  void add_arrays() {
    settings.add({"scatter.values", "--values", Type::path, "V.npy", "An array of N or N x K values, instead of a mesh",
                  into(options_.values)});
    settings.add(
        {"scatter.index", "--index", Type::path, "I.npy", "The group of each row of --values", into(options_.index)});
    settings.add({"scatter.random", "--random", Type::value, "N", "Seeded bell-shaped values, instead of a mesh",
                  count_into(options_.random, 1, kernels::kMaxValues)});
    settings.add(
        {"scatter.groups", "--groups", Type::value, "G",
         fmt::format("Groups (default: the largest index + 1, or {} for --random)", audit::Options::kRandomGroups),
         count_into(options_.groups, 1, kernels::kMaxValues)});
  }

  void add_gate() {
    settings.add({"fail_on", "--fail-on", Type::value, "WHAT", "broken (the mode on varies), any or never",
                  into(options_.fail_on)});
    settings.add({"require", "--require", Type::words, "LIST",
                  "Fail a mesh that is not closed, manifold, oriented, clean or solid", into(options_.require)});
    settings.add({"baseline", "--baseline", Type::path, "FILE",
                  "Fail if a mode-on result differs from this JSON report; with --ops none, if a defect is new",
                  into(options_.baseline)});
  }

  Report run(Console& console) override {
    for (const std::string& file : is_present(options_.save) ? own_files() : Values{}) {
      std::error_code ignored;
      if (fs::equivalent(file, options_.save, ignored)) fail("--save would replace {}, which this command reads", file);
    }
    options_.pictures = wants_pictures();
    if (const std::optional<AsJob>& job = as_job()) {
      options_.baseline = job->baseline;
      if (job->updates) return report_of(audit::update_baseline(options_, console));
    }
    if (has_results_folder()) options_.journal = in_results("finished", ".jsonl");
    return report_of(audit::perform(options_, console));
  }

  [[nodiscard]] Values own_files() const override {
    Values files = with_files_under(options_.inputs);
    std::erase_if(files, [](const std::string& file) { return !formats::may_hold_surface(file); });
    files.insert(files.end(), options_.inputs.begin(), options_.inputs.end());
    files.insert(files.end(), {options_.values, options_.index, options_.baseline});
    return files;
  }

  audit::Options options_;
};

}  // namespace

std::vector<std::unique_ptr<Command>> audit_commands() {
  std::vector<std::unique_ptr<Command>> all;
  all.push_back(std::make_unique<Audit>(
      "audit", "Run operations on a mesh many times, with the deterministic mode off and on",
      "ordito audit dragon.obj --runs 64\nordito audit scans/ --baseline saved.json -o report.xml\n"
      "ordito audit -e spec.yaml sample.seed=7 results_dir=out"));
  for (const kernels::Operation* operation : kernels::operations()) {
    Values examples;
    if (operation->on_mesh)
      examples.push_back(fmt::format("ordito {0} dragon.obj --runs 64 --save {0}.npy", operation->name));
    if (operation->on_arrays) examples.push_back(fmt::format("ordito {} --random 200000 --groups 16", operation->name));
    all.push_back(std::make_unique<Audit>(operation->name, operation->summary, joined(examples, "\n")));
  }
  return all;
}

}  // namespace ordito::app
