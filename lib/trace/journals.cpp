#include "trace/journals.hpp"

#include <re2/re2.h>

#include <charconv>
#include <cstring>

#include "base/text.hpp"
#include "replay/journal.hpp"
#include "trace/callers.hpp"

namespace ordito::trace {
namespace {

class Fields {
 public:
  explicit Fields(std::string_view line) : rest_(line) {}

  std::string text() {
    const std::string_view field = rest_.substr(0, rest_.find_first_of("\t\n"));
    rest_.remove_prefix(std::min(field.size() + 1, rest_.size()));
    return std::string(field);
  }

  template <class T = std::uint64_t>
  T number() {
    const std::string field = text();
    T value = 0;
    std::from_chars(field.data(), field.data() + field.size(), value);
    return value;
  }

 private:
  std::string_view rest_;
};

struct Entry {
  Kernel kernel;
  Stacks stacks = {};
  std::optional<std::size_t> captured_by = {};
  bool is_ignored = false;
  bool is_timer = false;
};

Variation read_variation(Fields& fields, double start) {
  Variation found;
  found.seconds = fields.number<double>() - start;
  found.kind = value_named<replay::Kind>(fields.text()).value_or(replay::Kind::unknown);
  found.words = fields.number();
  const std::string type = fields.text();
  const auto size = fields.number<double>();
  if (found.kind == replay::Kind::noise) std::tie(found.type, found.size) = std::pair(type, size);
  found.is_partial = fields.number() != 0;
  return found;
}

void read_event(const std::string& event, Fields& fields, double start, Entry& entry) {
  Kernel& kernel = entry.kernel;
  if (event == "replayed") {
    ++kernel.replayed;
    kernel.replayed_seconds.push_back(fields.number<double>() - start);
    kernel.replays += fields.number();
  }
  if (event == "varies") kernel.variation = read_variation(fields, start);
  if ((event == "obstacle" || event == "doubt") && kernel.verdict == Verdict::repeats) kernel.reason = fields.text();
  if (event == "doubt") kernel.verdict = std::max(kernel.verdict, Verdict::unchecked);
  if (event == "miscured") {
    const std::string words = counted(fields.number(), "word");
    const std::string type = fields.text();
    kernel.verdict = Verdict::miscured;
    kernel.reason = fmt::format("from the same input, its twin differs from it in {}, by up to {} of the largest as {}",
                                words, render::shown_size(fields.number<double>()), type);
  }
  if (event == "ignored") entry.is_ignored = true;
  if (event == "graph") kernel.is_graph = true;
  if (event == "captured") entry.captured_by = fields.number();
  if (event == "timer") entry.is_timer = true;
  if (event == "cure" && kernel.variation) {
    kernel.variation->cure = value_named<Cure>(fields.text()).value_or(Cure::unknown);
    kernel.variation->left = {static_cast<protocol::Reason>(fields.number() % protocol::kWords.size()), fields.text()};
  }
  if (event == "native") entry.stacks.native.push_back({fields.text(), fields.number(), fields.text()});
  if (event == "python")
    entry.stacks.python.push_back({fields.text(), fields.number(), fields.text(), fields.number() != 0});
}

std::vector<Entry> read_process(const fs::path& counts_path, double start, Findings& found) {
  const fs::path log_path = fs::path(counts_path).replace_extension(".log");
  if (!fs::exists(log_path)) {
    found.faults.emplace("a process could not write its trace, as when the disk is full");
    return {};
  }
  const Bytes log(log_path);
  const Bytes counts(counts_path);
  std::vector<Entry> entries;
  for (const std::string_view line : split_lines(log.view())) {
    if (!line.ends_with('\n')) break;
    Fields fields(line);
    const std::string event = fields.text();
    const std::size_t id = fields.number();
    if (event == "fault") found.faults.insert(fields.text());
    if (event == "kernel") entries.push_back({{fields.text(), fields.text()}});
    if (id < entries.size()) read_event(event, fields, start, entries[id]);
  }
  for (Entry& entry : entries) {
    if (entry.captured_by && *entry.captured_by < entries.size()) entry.stacks = entries[*entry.captured_by].stacks;
  }
  for (std::size_t id = 0; id < std::min(entries.size(), counts.view().size() / sizeof(replay::Count)); ++id) {
    replay::Count count{};
    std::memcpy(&count, &counts.view()[id * sizeof count], sizeof count);
    Kernel& kernel = entries[id].kernel;
    kernel.launches = count.launches;
    kernel.first_seconds = count.first - start;
    kernel.last_seconds = count.last - start;
    if (kernel.verdict == Verdict::miscured) {
      kernel.variation.reset();
      continue;
    }
    kernel.verdict = kernel.variation ? Verdict::varies : kernel.replayed > 0 ? kernel.verdict : Verdict::unchecked;
    if (kernel.verdict != Verdict::unchecked) kernel.reason.reset();
    if (kernel.verdict == Verdict::unchecked && !kernel.reason)
      kernel.reason = "the program ended before it was replayed";
  }
  return entries;
}

/// Empty for a program that only measures itself.
std::string tuner_behind(const Entry& timer) {
  const std::vector<PythonFrame>& frames = timer.stacks.python;
  for (const PythonFrame& frame : frames) {
    if (frame.file.ends_with("triton/runtime/autotuner.py")) return "triton.autotune";
    if (frame.file.ends_with("_inductor/select_algorithm.py")) return "torch.compile";
  }
  if (!frames.empty() && frames[0].function == "elapsed_time") return "";
  const std::string& library = timer.kernel.library;
  if (RE2::PartialMatch(library, "^lib(cudnn|torch_cuda)")) return "cuDNN's benchmark";
  if (RE2::PartialMatch(library, "xla|jax|tensorflow")) return "XLA's autotuner";
  return RE2::PartialMatch(library, "^lib(nvinfer|onnxruntime)") ? library : "";
}

void note_tuner(const Entry& timer, Findings& found) {
  const std::string name = tuner_behind(timer);
  if (name.empty() || std::ranges::count(found.tuners, name, &Tuner::name) > 0) return;
  Variation place;
  find_callers(timer.stacks, "", place);
  found.tuners.push_back({name, place.where});
}

/// Code of one name may differ between modules and processes, so the worst counts.
void absorb(Entry& whole, Entry part) {
  if (part.kernel.verdict > whole.kernel.verdict) std::swap(whole, part);
  Kernel& kernel = whole.kernel;
  kernel.launches += part.kernel.launches;
  kernel.replayed += part.kernel.replayed;
  kernel.replays += part.kernel.replays;
  kernel.first_seconds = std::min(kernel.first_seconds, part.kernel.first_seconds);
  kernel.last_seconds = std::max(kernel.last_seconds, part.kernel.last_seconds);
  kernel.replayed_seconds.insert(kernel.replayed_seconds.end(), part.kernel.replayed_seconds.begin(),
                                 part.kernel.replayed_seconds.end());
}

}  // namespace

Findings read_journals(const fs::path& folder, double start, bool with_callers) {
  Findings found;
  std::map<std::string, Entry> by_name;
  for (const fs::path& name : files_under(folder)) {
    if (name.extension() != ".counts") continue;
    ++found.processes;
    for (Entry& entry : read_process(folder / name, start, found)) {
      if (entry.is_timer) note_tuner(entry, found);
      if (entry.kernel.launches == 0) continue;
      if (entry.is_ignored) {
        found.ignored.insert(entry.kernel.name);
      } else if (const auto [place, is_new] = by_name.try_emplace(entry.kernel.name, entry); !is_new) {
        absorb(place->second, std::move(entry));
      }
    }
  }
  for (auto& [name, entry] : by_name) {
    if (with_callers && entry.kernel.variation) find_callers(entry.stacks, name, *entry.kernel.variation);
    found.kernels.push_back(std::move(entry.kernel));
  }
  std::ranges::stable_sort(found.kernels, {}, [](const Kernel& kernel) {
    return std::pair(-static_cast<int>(kernel.verdict), kernel.first_seconds);
  });
  return found;
}

}  // namespace ordito::trace
