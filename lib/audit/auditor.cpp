#include "audit/auditor.hpp"

#include <unistd.h>

#include <random>

#include "base/text.hpp"
#include "document/preview.hpp"
#include "formats/load.hpp"
#include "formats/npy.hpp"
#include "hardware/devices.hpp"

namespace ordito::commands {
namespace {

using kernels::Operation;

constexpr std::size_t kDefaultGroups = 16;

std::vector<const Operation*> choose_operations(const AuditOptions& options) {
  const auto suits = [&](const Operation* operation) {
    return options.on_arrays() ? operation->on_arrays : operation->on_mesh;
  };
  std::vector<const Operation*> chosen;
  for (const Operation* operation : kernels::operations()) {
    const bool all = options.operations == std::vector<std::string>{"all"};
    if (suits(operation) && (all || (options.operations.empty() && operation->by_default))) chosen.push_back(operation);
  }
  if (!chosen.empty()) return chosen;
  for (const std::string& name : options.operations) {
    const Operation* operation = &kernels::operation_named(lower_case(trimmed(name)));
    if (!suits(operation))
      fail("{} works on {}", operation->name,
           operation->on_mesh ? "a mesh, not on arrays" : "--values or --random, not on a mesh");
    if (std::find(chosen.begin(), chosen.end(), operation) == chosen.end()) chosen.push_back(operation);
  }
  return chosen;
}

void check_save(const AuditOptions& options, const std::vector<const Operation*>& operations) {
  if (options.save.empty()) return;
  if (operations.size() != 1) fail("--save needs one operation; choose it with --ops");
  const std::string extension = lower_case(fs::path(options.save).extension().string());
  if (extension != ".npy" && !(extension == ".ply" && operations[0]->gives_points)) {
    fail("cannot save {}: --save writes .npy, and .ply for sample", options.save);
  }
  check_writable(options.save);
}

/// Linux grants more memory than it has and then kills the process, so a stray index of a billion is refused here.
void check_fits(const Operation& operation, kernels::Shape shape) {
  constexpr std::size_t kBytesPerValue = 32;  // Three outputs, a copy, and the working memory of a sum.
  const auto memory = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  if (shape.size() > memory / kBytesPerValue) {
    fail("out of memory: auditing {} {} of {} takes about {} GB, and this machine has {}", with_commas(shape.rows),
         operation.rows, operation.name, shape.size() * kBytesPerValue / 1'000'000'000, memory / 1'000'000'000);
  }
}

/// Whether all the devices gave the same bits, for each operation and mode.
Json agreement_of(const Json& results) {
  Json agreement = Json::array();
  const Json* first = nullptr;
  for (const bool exact : {true, false}) {
    for (const Json& result : results) {
      if (result["deterministic"] != exact) continue;
      if (first == nullptr || (*first)["operation"] != result["operation"] || (*first)["deterministic"] != exact) {
        first = &result;
        agreement.push_back({{"operation", result["operation"]}, {"deterministic", exact}, {"identical", true}});
      }
      if (!have_same_bits(*first, result)) agreement.back()["identical"] = false;
    }
  }
  return agreement;
}

}  // namespace

struct Auditor::Work {
  const AuditInput& input;
  const Progress& progress;
  Json* picture;
  std::map<const Operation*, std::vector<Json>> results = {};
  std::size_t steps_done = 0;
};

Auditor::Auditor(const AuditOptions& options) : options_(options), operations_(choose_operations(options)) {
  for (const auto& [name, mode] : options.operation_modes) static_cast<void>(kernels::operation_named(name));
  check_save(options, operations_);
  for (const std::string& id : resolve_devices(options.devices, "sim")) devices_.push_back(open_device(id));
  std::random_device entropy;
  // Below 2^53, so that every JSON reader gets them back whole.
  while (!options.seed && drawn_seeds_.size() < options.runs)
    drawn_seeds_.push_back(std::uint64_t{entropy()} << 21 ^ entropy());
}

Json Auditor::devices() const {
  Json list = Json::array();
  for (const auto& device : devices_) list.push_back(describe(device->info()));
  return list;
}

Json Auditor::settings() const {
  Json modes = Json::object();
  for (const Operation* operation : operations_) modes[operation->name] = mode_of(*operation);
  Json ids = Json::array();
  for (const auto& device : devices_) ids.push_back(device->info().id);
  return {{"deterministic", modes},      {"device", ids},
          {"runs", options_.runs},       {"seed", options_.seed ? Json(*options_.seed) : Json(-1)},
          {"samples", options_.samples}, {"obj_reader", options_.obj_reader},
          {"fail_on", options_.fail_on}};
}

std::string Auditor::mode_of(const Operation& operation) const {
  const auto own = options_.operation_modes.find(operation.name);
  return own == options_.operation_modes.end() ? options_.deterministic : own->second;
}

std::uint64_t Auditor::seed_of(std::size_t run) const { return options_.seed ? *options_.seed : drawn_seeds_[run]; }

bool Auditor::seeds_vary(const Operation& operation) const {
  return !options_.seed && (operation.draws_samples || options_.random > 0);
}

AuditInput Auditor::load(const std::string& path) const {
  const auto any = [&](const auto& holds) { return std::any_of(operations_.begin(), operations_.end(), holds); };
  if (options_.random > 0) return random_input(options_.random, options_.groups.value_or(kDefaultGroups), seed_of(0));
  if (options_.on_arrays())
    return load_array_input(options_, any([](const Operation* op) { return !op->is_scalar(); }));
  return load_mesh_input(path, options_, any([](const Operation* op) { return op->needs_closed_mesh; }));
}

Json Auditor::audit(const AuditInput& input, const Progress& progress, Json* picture) {
  Work work{input, progress, picture};
  if (picture != nullptr) *picture = {{"title", input.description["path"]}, {"series", Json::array()}};
  if (picture != nullptr && !input.on_arrays) (*picture)["mesh"] = mesh_preview(input.mesh);
  for (auto& device : devices_) {
    // A new simulation for each input, so that its results do not depend on which inputs came before.
    if (device->info().simulated) device = open_device(device->info().id);
    at_place(input.description["path"], [&] { audit_on(*device, work); });
  }
  Json entry = input.description;
  for (const Operation* operation : operations_) {
    for (Json& result : work.results[operation]) entry["results"].push_back(std::move(result));
  }
  entry["agreement"] = agreement_of(entry["results"]);
  judge(entry);
  return entry;
}

void Auditor::audit_on(kernels::Device& device, Work& work) {
  const Resident resident(device, work.input);
  // The readers have checked the coordinates and indices. Only sampling asks more of a mesh.
  const auto sampler =
      std::find_if(operations_.begin(), operations_.end(), [](const Operation* op) { return op->draws_samples; });
  if (sampler != operations_.end() && &device == devices_.front().get()) device.validate(**sampler, resident.job());
  for (const Operation* operation : operations_) {
    audit_operation(device, *operation, resident, work);
    device.release_scratch();
    ++work.steps_done;
  }
}

void Auditor::audit_operation(kernels::Device& device, const Operation& operation, const Resident& resident,
                              Work& work) {
  const std::string mode = mode_of(operation);
  const std::string step = fmt::format("{} on {}", operation.name, device.info().id);
  std::optional<AuditInput> redrawn;
  std::optional<Resident> reuploaded;
  bool exact = true;
  const auto job_for = [&](std::size_t run) {
    const double half = mode == "both" ? 0.5 : 1;
    const double done =
        (mode == "both" && exact ? half : 0) + half * static_cast<double>(run) / static_cast<double>(options_.runs);
    if (run > 0)
      work.progress(step, (static_cast<double>(work.steps_done) + done) /
                              static_cast<double>(devices_.size() * operations_.size()));
    const bool redraw = run > 0 && options_.random > 0 && !options_.seed;
    if (redraw)
      reuploaded.emplace(device, redrawn.emplace(random_input(work.input.rows, work.input.groups, seed_of(run))));
    kernels::Job job = redraw ? reuploaded->job() : resident.job();
    job.seed = seed_of(run);
    job.samples = options_.samples;
    job.mode = exact ? kernels::Mode::exact : kernels::Mode::ordinary;
    return job;
  };

  if (!device.info().id.starts_with("cuda")) check_fits(operation, operation.shape(job_for(0)));
  std::optional<DeviceOutput> reference;
  if (!seeds_vary(operation)) {
    reference.emplace(device, operation, operation.shape(job_for(0)));
    device.run(operation, reference->receive(job_for(0)));
  }
  double ordinary_seconds = 0;
  for (const bool on : {false, true}) {
    if (mode == (on ? "off" : "on")) continue;
    exact = on;
    Series series = run_series({device, operation, options_.runs, job_for, reference ? &*reference : nullptr,
                                resident.bytes(), work.picture != nullptr});
    const double seconds = series.result["seconds"];
    if (ordinary_seconds > 0) series.result["cost"] = seconds / ordinary_seconds;
    ordinary_seconds = seconds;
    if (seeds_vary(operation)) series.result["cause"] = "seed";
    if (!options_.save.empty() && &device == devices_.front().get() && (on || mode == "off"))
      save(work.input, operation, job_for(0), series.first);
    if (work.picture != nullptr) {
      (*work.picture)["series"].push_back(series.result);
      (*work.picture)["series"].back()["picture"] = std::move(series.picture);
    }
    work.results[&operation].push_back(std::move(series.result));
  }
}

void Auditor::save(const AuditInput& input, const Operation& operation, const kernels::Job& job,
                   const HostOutput& output) const {
  const kernels::Shape size = operation.shape(job);
  std::vector<std::size_t> shape{size.rows};
  if (input.on_arrays && !operation.is_scalar()) {
    shape.insert(shape.end(), input.row_shape.begin(), input.row_shape.end());
  } else if (size.columns > 1) {
    shape.push_back(size.columns);
  }
  write_file(options_.save, [&](std::ostream& out) {
    formats::has_extension(options_.save, ".ply") ? formats::write_points_ply(out, output.values, output.faces)
                                                  : formats::write_npy(out, output.values, shape);
  });
}

void Auditor::judge(Json& entry) const {
  const auto counts = [&](const Json& row) {
    return options_.fail_on == "any" || (options_.fail_on == "broken" && row["deterministic"] == true);
  };
  const auto mode = [](const Json& row) { return row["deterministic"] == true ? "on" : "off"; };
  Json failures = Json::array();
  for (const Json& result : entry["results"]) {
    if (result["distinct"] == 1 || !counts(result)) continue;
    failures.push_back(fmt::format("{} on {} with the mode {} gave {} distinct results{}",
                                   result["operation"].get<std::string>(), result["device"].get<std::string>(),
                                   mode(result), result["distinct"].get<std::size_t>(),
                                   result.contains("cause") ? ", because each run drew its own seed" : ""));
  }
  for (const Json& row : entry["agreement"]) {
    if (row["identical"] == true || !counts(row)) continue;
    failures.push_back(
        fmt::format("{} with the mode {} differs between the devices", row["operation"].get<std::string>(), mode(row)));
  }
  set_status(entry, failures.empty() ? Status::passed : Status::failed);
  entry["failures"] = std::move(failures);
}

}  // namespace ordito::commands
