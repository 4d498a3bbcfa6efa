#include "process/recorder.hpp"

#include <elf.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/digest.hpp"
#include "process/tracee.hpp"

namespace ordito::process {
namespace {

using tracee::target_of;
using tracee::words_in;

/// Without our own variables, which are others in each run.
std::string environment_of(pid_t process) {
  const std::vector<std::string> entries = words_in(process, "environ");
  std::string all;
  for (const std::string& entry : std::set(entries.begin(), entries.end())) {
    if (!entry.starts_with("ORDITO_")) all += entry + '\0';
  }
  return digest(all);
}

Descriptor open_copy(const fs::path& path, int flags) {
  return Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0600));
}

}  // namespace

Recorder::Recorder(const Launch& launch)
    : folder_(launch.record),
      standard_output_(resolved(launch.standard_output)),
      standard_error_(resolved(launch.standard_error)),
      room_(std::min<std::uintmax_t>(fs::space(folder_).available / 4, std::uintmax_t{16} << 30)) {}

std::size_t Recorder::start_step(pid_t process, std::optional<std::size_t> parent) {
  const std::string program = fmt::format("/proc/{}/exe", process);
  Step& step = record_.steps.emplace_back(Step{words_in(process, "cmdline"), parent, ++now_, environment_of(process)});
  if (step.command.empty()) step.command.emplace_back("?");
  step.program = fs::path(target_of(program)).filename();
  step.is_static = tracee::get<std::uint64_t>(process, tracee::auxiliary_entry(process, AT_BASE) + 8) == 0;
  note_read(record_.steps.size() - 1, program);
  return record_.steps.size() - 1;
}

void Recorder::end_step(std::size_t step) {
  std::vector<std::size_t> own;
  for (const auto& [medium, pending] : pending_) {
    if (record_.products[pending.product].step == step) own.push_back(medium);
  }
  for (const std::size_t medium : own) settle(medium);
}

void Recorder::note_draw(std::size_t step, std::size_t bytes) {
  record_.steps[step].largest_draw = std::max(record_.steps[step].largest_draw, bytes);
}

void Recorder::note_living(std::size_t step, std::size_t threads) {
  record_.steps[step].most_at_once = std::max(record_.steps[step].most_at_once, threads);
}

void Recorder::read(const Use& use) { note_read(use.step, tracee::link_of(use.thread, use.descriptor)); }

void Recorder::note_read(std::size_t step, const std::string& link) {
  struct stat status {};
  if (stat(link.c_str(), &status) != 0) return;
  if (S_ISSOCK(status.st_mode)) note_hidden_input(step);
  const auto known = media_.find({status.st_dev, status.st_ino});
  if (S_ISFIFO(status.st_mode))
    return add_input(step, known == media_.end() ? new_medium(status, link) : known->second);
  if (S_ISCHR(status.st_mode) && (status.st_rdev == makedev(1, 8) || status.st_rdev == makedev(1, 9)))
    note_draw(step, 256);
  if (S_ISREG(status.st_mode) && known == media_.end() &&
      older_.insert({step, {status.st_dev, status.st_ino}}).second) {
    const auto [state, is_new] = states_.try_emplace(target_of(link));
    if (is_new) state->second = state_of(state->first);
    record_.steps[step].files.emplace_back(*state);
  }
  if (known == media_.end() || status.st_size == 0) return;
  const auto pending = pending_.find(known->second);
  if (pending != pending_.end() && record_.products[pending->second.product].step != step) settle(known->second);
  if (!inputs_.contains({step, known->second})) record_.media[known->second].path = target_of(link);
  add_input(step, known->second);
}

void Recorder::add_input(std::size_t step, std::size_t medium) {
  std::vector<Input>& inputs = record_.steps[step].inputs;
  const auto [place, is_new] = inputs_.try_emplace({step, medium}, inputs.size());
  if (is_new) inputs.push_back({medium, ++now_});
  inputs[place->second].last_read = ++now_;
}

std::size_t Recorder::new_medium(const struct stat& status, const std::string& link) {
  record_.media.push_back({S_ISFIFO(status.st_mode) ? "" : target_of(link), status.st_dev, status.st_ino});
  return media_[{status.st_dev, status.st_ino}] = record_.media.size() - 1;
}

std::size_t Recorder::new_product(std::size_t step, std::size_t medium) {
  ++now_;
  record_.media[medium].products.push_back(record_.products.size());
  record_.products.push_back({step, medium, now_, now_});
  return record_.products.size() - 1;
}

std::optional<std::size_t> Recorder::write(const Use& use, bool shows_bytes) {
  const std::string link = tracee::link_of(use.thread, use.descriptor);
  struct stat status {};
  if (stat(link.c_str(), &status) != 0 || (!S_ISREG(status.st_mode) && !S_ISFIFO(status.st_mode))) return std::nullopt;
  const auto known = media_.find({status.st_dev, status.st_ino});
  std::size_t medium = known == media_.end() ? new_medium(status, link) : known->second;
  if (record_.media[medium].path == standard_error_) return std::nullopt;
  if (const auto pending = pending_.find(medium); pending != pending_.end()) {
    Product& product = record_.products[pending->second.product];
    if (product.step == use.step) {
      product.last_write = ++now_;
      return std::nullopt;
    }
    settle(medium);
  }
  const bool is_stream = S_ISFIFO(status.st_mode) || record_.media[medium].path == standard_output_;
  // It is also empty while another step's first write is on its way.
  if (!is_stream && status.st_size == 0 && filled_.contains(medium)) medium = new_medium(status, link);
  const tracee::Place place =
      is_stream || !shows_bytes ? tracee::Place{-1} : tracee::place_of(use.thread, use.descriptor);
  if (is_stream || place.appends || (!record_.media[medium].products.empty() && place.position == status.st_size)) {
    const auto [stream, is_new] = streams_.try_emplace({use.step, medium});
    if (is_new) stream->second = new_product(use.step, medium);
    Product& product = record_.products[stream->second];
    product.last_write = ++now_;
    product.is_seen = product.is_seen && shows_bytes;
    return product.is_seen ? std::optional(stream->second) : std::nullopt;
  }
  // What it changes in place, it has as good as read.
  if (!record_.media[medium].products.empty()) add_input(use.step, medium);
  pending_[medium] = {new_product(use.step, medium), Descriptor(open(link.c_str(), O_RDONLY | O_CLOEXEC))};
  return std::nullopt;
}

bool Recorder::takes_room(std::size_t product, std::uintmax_t bytes) {
  bool& is_seen = record_.products[product].is_seen;
  is_seen = is_seen && bytes <= room_;
  if (is_seen) room_ -= bytes;
  return is_seen;
}

void Recorder::append(std::size_t product, std::string_view bytes) {
  filled_.insert(record_.products[product].medium);
  if (!takes_room(product, bytes.size())) return;
  const Descriptor copy = open_copy(copy_of(product, folder_), O_APPEND);
  record_.products[product].is_seen = ::write(copy.number(), bytes.data(), bytes.size()) == std::ssize(bytes);
}

void Recorder::settle(std::size_t medium) {
  const Pending pending = std::move(pending_.extract(medium).mapped());
  Product& product = record_.products[pending.product];
  filled_.insert(medium);
  struct stat status {};
  product.is_seen = fstat(pending.file.number(), &status) == 0;
  if (!takes_room(pending.product, status.st_size)) return;
  record_.media[medium].path = target_of(fmt::format("/proc/self/fd/{}", pending.file.number()));
  const Descriptor copy = open_copy(copy_of(pending.product, folder_), 0);
  off_t done = 0;
  while (done < status.st_size && sendfile(copy.number(), pending.file.number(), &done, status.st_size - done) > 0)
    continue;
  product.is_seen = done == status.st_size;
  if (record_.media[medium].products.size() == 1) streams_[{product.step, medium}] = pending.product;
}

void Recorder::finish() {
  while (!pending_.empty()) settle(pending_.begin()->first);
  write_record(record_, folder_);
}

}  // namespace ordito::process
