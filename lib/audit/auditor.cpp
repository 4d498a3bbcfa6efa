#include "audit/auditor.hpp"

#include <unistd.h>

#include <random>

#include "audit/findings.hpp"
#include "base/text.hpp"
#include "formats/load.hpp"
#include "formats/tensor/npy.hpp"
#include "hardware/devices.hpp"
#include "render/preview.hpp"

namespace ordito::audit {
namespace {

using kernels::Operation;

std::vector<const Operation*> choose_operations(const Options& options) {
  const auto suits = [&](const Operation* operation) {
    return options.on_arrays() ? operation->on_arrays : operation->on_mesh;
  };
  std::vector<const Operation*> chosen;
  if (options.no_operations) return chosen;
  for (const Operation* operation : kernels::operations()) {
    if (suits(operation) && (options.all_operations || (options.operations.empty() && operation->by_default)))
      chosen.push_back(operation);
  }
  if (!chosen.empty()) return chosen;
  for (const Operation* operation : options.operations) {
    if (!suits(operation))
      fail("{} works on {}", operation->name,
           operation->on_mesh ? "a mesh, not on arrays" : "--values or --random, not on a mesh");
    if (std::find(chosen.begin(), chosen.end(), operation) == chosen.end()) chosen.push_back(operation);
  }
  return chosen;
}

void check_save(const Options& options, const std::vector<const Operation*>& operations) {
  if (options.save.empty()) return;
  if (operations.size() != 1) fail("--save needs one operation; choose it with --ops");
  const std::string extension = lower_case(fs::path(options.save).extension().string());
  if (extension != ".npy" && !(extension == ".ply" && operations[0]->gives_points)) {
    fail("cannot save {}: --save writes .npy, and .ply for sample", options.save);
  }
  check_writable(options.save);
}

/// Linux grants more memory than it has and then kills the process, so a stray index of a billion is refused here.
void check_fits(const Operation& operation, const kernels::Job& job) {
  const kernels::Shape shape = operation.shape(job);
  const std::size_t bytes_each = 8 * size_of(job.dtype);  // Three outputs, a copy, and the working memory of a sum.
  const auto memory = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  if (shape.size() > memory / bytes_each) {
    fail("out of memory: auditing {} {} of {} takes about {} GB, and this machine has {}", with_commas(shape.rows),
         operation.rows, operation.name, shape.size() * bytes_each / 1'000'000'000, memory / 1'000'000'000);
  }
}

std::vector<Agreement> agreement_of(const std::vector<SeriesResult>& results) {
  std::vector<Agreement> agreement;
  const SeriesResult* first = nullptr;
  for (const bool exact : {true, false}) {
    for (const SeriesResult& result : results) {
      if (result.exact != exact) continue;
      if (first == nullptr || first->operation != result.operation || first->exact != exact) {
        first = &result;
        agreement.push_back({result.operation, exact});
      }
      if (!result.has_bits_of(*first)) agreement.back().identical = false;
    }
  }
  return agreement;
}

}  // namespace

struct Auditor::Work {
  const Input& input;
  const Progress& progress;
  Json* picture;
  Frame frame = Frame(input.doubles);
  std::map<const Operation*, std::vector<SeriesResult>> results = {};
  std::size_t steps_done = 0;
};

Auditor::Auditor(const Options& options) : options_(options), operations_(choose_operations(options)) {
  check_save(options, operations_);
  if (operations_.empty()) return;
  for (const hardware::DeviceId& id : hardware::resolve(options.devices, hardware::DeviceId::Kind::sim))
    devices_.push_back(hardware::open(id));
  std::random_device entropy;
  // Below 2^53, so that every JSON reader gets them back whole.
  while (!options.seed.value && drawn_seeds_.size() < options.runs)
    drawn_seeds_.push_back(std::uint64_t{entropy()} << 21 ^ entropy());
}

hardware::Devices Auditor::devices() const {
  hardware::Devices list;
  for (const auto& device : devices_) list.push_back(device->info());
  return list;
}

Plan Auditor::plan() const {
  Plan plan{static_cast<const Settings&>(options_), {}, {}};
  for (const Operation* operation : operations_) plan.modes.emplace_back(operation->name, modes_of(*operation));
  for (const auto& device : devices_) plan.devices.push_back(device->info().id);
  return plan;
}

Modes Auditor::modes_of(const Operation& operation) const {
  const auto own = options_.own_modes.find(&operation);
  return own == options_.own_modes.end() ? options_.modes : own->second.value_or(options_.modes);
}

std::uint64_t Auditor::seed_of(std::size_t run) const {
  return options_.seed.value ? *options_.seed.value : drawn_seeds_[run];
}

bool Auditor::seeds_vary(const Operation& operation) const {
  return !options_.seed.value && (operation.draws_samples || options_.random);
}

Input Auditor::load(const std::string& path) const {
  const auto any = [&](const auto& holds) { return std::any_of(operations_.begin(), operations_.end(), holds); };
  if (options_.random)
    return random_input(*options_.random, options_.groups.value_or(Options::kRandomGroups), seed_of(0),
                        options_.usual_dtype());
  if (options_.on_arrays())
    return load_array_input(options_, any([](const Operation* op) { return !op->is_scalar(); }));
  return load_mesh_input(path, options_, any([](const Operation* op) { return op->needs_closed_mesh; }));
}

Json picture_of(const Input& input) {
  Json picture{{"title", input.path}, {"series", Json::array()}};
  if (input.on_arrays) return picture;
  picture["mesh"] = render::mesh_preview(input.mesh);
  for (const auto& [name, ends] : input.marks.lines) picture["marks"][name] = render::lines_preview(input.mesh, ends);
  return picture;
}

Entry Auditor::audit(const Input& input, const Progress& progress, Json* picture) {
  Work work{input, progress, picture};
  if (picture != nullptr) *picture = picture_of(input);
  for (auto& device : devices_) {
    // A new simulation for each input, so that its results do not depend on which inputs came before.
    if (device->info().simulated) device = kernels::open_sim();
    at_place(input.path, [&] { audit_on(*device, work); });
  }
  Entry entry{.path = input.path, .input = input.facts};
  for (const Operation* operation : operations_) {
    for (SeriesResult& result : work.results[operation]) entry.results.push_back(std::move(result));
  }
  entry.agreement = agreement_of(entry.results);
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
  const Modes modes = modes_of(operation);
  const std::string step = fmt::format("{} on {}", operation.name, device.info().id);
  std::optional<Input> redrawn;
  std::optional<Resident> reuploaded;
  bool exact = true;
  const auto job_for = [&](std::size_t run) {
    const double half = modes == Modes::both ? 0.5 : 1;
    const double done = (modes == Modes::both && exact ? half : 0) +
                        half * static_cast<double>(run) / static_cast<double>(options_.runs);
    if (run > 0)
      work.progress(step, (static_cast<double>(work.steps_done) + done) /
                              static_cast<double>(devices_.size() * operations_.size()));
    const bool redraw = run > 0 && options_.random && !options_.seed.value;
    if (redraw)
      reuploaded.emplace(device, redrawn.emplace(random_input(work.input.rows, work.input.groups, seed_of(run),
                                                              options_.usual_dtype())));
    kernels::Job job = redraw ? reuploaded->job() : resident.job();
    job.seed = seed_of(run);
    job.samples = options_.samples;
    job.mode = exact ? kernels::Mode::exact : kernels::Mode::ordinary;
    return job;
  };

  if (!device.info().id.starts_with("cuda")) check_fits(operation, job_for(0));
  std::optional<DeviceOutput> reference;
  if (!seeds_vary(operation)) {
    reference.emplace(device, operation, job_for(0));
    device.run(operation, reference->receive(job_for(0)));
  }
  double ordinary_seconds = 0;
  for (const bool on : {false, true}) {
    if (modes == (on ? Modes::off : Modes::on)) continue;
    exact = on;
    Series series = run_series({device, operation, options_.runs, job_for, reference ? &*reference : nullptr,
                                resident.bytes(), work.picture != nullptr ? &work.frame : nullptr});
    const double seconds = series.result.seconds;
    if (ordinary_seconds > 0) series.result.cost = seconds / ordinary_seconds;
    ordinary_seconds = seconds;
    series.result.seeds_vary = seeds_vary(operation);
    if (!options_.save.empty() && &device == devices_.front().get() && (on || modes == Modes::off))
      save(work.input, operation, job_for(0), series.first);
    if (work.picture != nullptr) {
      (*work.picture)["series"].push_back(json_of(series.result));
      (*work.picture)["series"].back()["picture"] = std::move(series.picture);
    }
    work.results[&operation].push_back(std::move(series.result));
  }
}

void Auditor::save(const Input& input, const Operation& operation, const kernels::Job& job,
                   const HostOutput& output) const {
  const kernels::Shape size = operation.shape(job);
  std::vector<std::size_t> shape{size.rows};
  if (input.on_arrays && !operation.is_scalar()) {
    shape.insert(shape.end(), input.row_shape.begin(), input.row_shape.end());
  } else if (size.columns > 1) {
    shape.push_back(size.columns);
  }
  write_file(options_.save, [&](std::ostream& out) {
    formats::has_extension(options_.save, ".ply")
        ? formats::write_points_ply(out, job.dtype, output.bytes, output.faces)
        : formats::write_npy(out, job.dtype, output.bytes, shape);
  });
}

void Auditor::judge(Entry& entry) const {
  const auto counts = [&](bool exact) {
    return options_.fail_on == FailOn::any || (options_.fail_on == FailOn::broken && exact);
  };
  for (const SeriesResult& result : entry.results) {
    if (result.distinct == 1 || !counts(result.exact)) continue;
    entry.failures.push_back(fmt::format("{} on {} with the mode {} gave {} distinct results{}", result.operation,
                                         result.device, mode_word(result.exact), result.distinct,
                                         result.seeds_vary ? ", because each run drew its own seed" : ""));
  }
  for (const Agreement& row : entry.agreement) {
    if (row.identical || !counts(row.exact)) continue;
    entry.failures.push_back(
        fmt::format("{} with the mode {} differs between the devices", row.operation, mode_word(row.exact)));
  }
  if (const auto& mesh = entry.input.mesh; mesh && mesh->defects)
    std::ranges::move(unmet(options_.require, *mesh->defects), std::back_inserter(entry.failures));
  entry.status = entry.failures.empty() ? Status::passed : Status::failed;
}

}  // namespace ordito::audit
