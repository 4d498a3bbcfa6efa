#include "replay/replay.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <string>
#include <thread>

namespace ordito::replay {
namespace {

using Pages = std::vector<std::size_t>;

class Replayer {
 public:
  Replayer(Machine& machine, const Snapshot& snapshot, const Launch& launch, Span workspace)
      : machine_(machine),
        snapshot_(snapshot),
        launch_(launch),
        workspace_(workspace),
        now_(snapshot.digest_now()),
        written_(snapshot.changed(now_)) {}

  Finding run(Effort effort) {
    const Digests first = now_;
    if (!written_.empty() && snapshot_.is_on_host(written_.back())) find_who_writes_on_host();
    Pages varying = repeat_written(effort);
    now_ = snapshot_.digest_now();
    std::ranges::copy(results_unlike(first), std::back_inserter(varying));
    if (varying.empty()) return {replays_, {}};
    // A replay may have written other pages than the first launch, and the next have started from those.
    replay_whole();
    if (std::ranges::all_of(varying, [&](std::size_t page) { return touches_workspace(page); }) &&
        varies_only_in_scratch(varying))
      return {replays_, {}};
    const Difference difference = catch_difference(varying);
    return {replays_, difference};
  }

  std::optional<Gap> hold_against(const Original& original) {
    constexpr std::size_t kPagesAtOnce = 1024;
    const Digests twins = now_;
    std::optional<Gap> gap;
    try {
      run_whole(original.launch);
      std::vector<Span> pages;
      for (const std::size_t page : results_unlike(twins)) pages.push_back(snapshot_.pages()[page]);
      for (std::span rest(pages); !rest.empty() && !gap; rest = rest.subspan(std::min(rest.size(), kPagesAtOnce))) {
        gap = find_gap(machine_, rest.first(std::min(rest.size(), kPagesAtOnce)), launch_, original,
                       [&](const Launch& launch) { run_whole(launch); });
      }
    } catch (const Obstacle&) {
      now_ = snapshot_.digest_now();
      run_whole(launch_);
      throw;
    }
    run_whole(launch_);
    return gap;
  }

 private:
  [[nodiscard]] bool may_restore(std::size_t page) const { return restores_host_ || !snapshot_.is_on_host(page); }

  [[nodiscard]] Pages restorable(Pages pages) const {
    std::erase_if(pages, [&](std::size_t page) { return !may_restore(page); });
    return pages;
  }

  /// The pages that differ now, but for those that only the host may have written.
  [[nodiscard]] Pages results_unlike(const Digests& earlier) const {
    Pages pages = differing(earlier, now_);
    std::erase_if(pages,
                  [&](std::size_t page) { return !may_restore(page) && !std::ranges::binary_search(written_, page); });
    return pages;
  }

  /// A stale pointer may lead to a buffer that a thread of the host is filling, and that must never be put back. So the
  /// host's memory is restored only if a replay without that comes out otherwise.
  void find_who_writes_on_host() {
    const Digests first = now_;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    if (snapshot_.digest_now() != first)
      throw Obstacle("it can reach pinned or managed memory that the host keeps writing");
    for (const std::size_t page : written_) {
      const Span span = snapshot_.pages()[page];
      if (snapshot_.is_on_host(page))
        on_host_.emplace_back(span.address, std::string(at<char>(span.address), span.bytes));
    }
    replay_whole();
    restores_host_ = std::ranges::any_of(written_, [&](std::size_t page) { return now_[page] != first[page]; });
    if (restores_host_) replay_whole();
    now_ = first;
  }

  void write_first_result_on_host() const {
    for (const auto& [address, bytes] : on_host_) std::memcpy(at<char>(address), bytes.data(), bytes.size());
  }

  /// A kernel that waits for the host was let go the first time by something that the host wrote. That is written
  /// again.
  Digests repeat(const Pages& pages, const Launch& launch, std::size_t times) {
    bool was_stuck = false;
    Digests digests = machine_.repeat(snapshot_.moves_back(pages), launch, times, [&] {
      write_first_result_on_host();
      was_stuck = !on_host_.empty();
    });
    if (was_stuck) {
      write_first_result_on_host();
      throw Obstacle("it waits for the host");
    }
    return digests;
  }

  /// Looks only at the pages that the first launch wrote, which is quick. Gives those that came out otherwise.
  Pages repeat_written(Effort effort) {
    constexpr std::size_t kFewPages = 2;
    constexpr double kSlowKernel = 1;
    const double start = seconds_now();
    const Pages pages = restorable(written_);
    Pages varying;
    for (std::size_t done = 0; varying.empty();) {
      const std::size_t times = std::max<std::size_t>(1, 3 * done);
      const Digests digests = repeat(pages, launch_, times);
      replays_ += times;
      done += times;
      for (std::size_t i = 0; i < digests.size(); ++i) {
        if (const std::size_t page = pages[i % pages.size()]; digests[i] != now_[page]) varying.push_back(page);
      }
      const double limit = done < 4 ? kSlowKernel : effort.seconds * (written_.size() <= kFewPages ? 10 : 1);
      if (seconds_now() - start > limit || 4 * done > effort.most_replays) break;
    }
    return varying;
  }

  void run_whole(const Launch& launch) {
    repeat(restorable(snapshot_.changed(now_)), launch, 1);
    now_ = snapshot_.digest_now();
  }

  void replay_whole() {
    run_whole(launch_);
    ++replays_;
  }

  [[nodiscard]] std::string read(const Pages& pages) const {
    std::string bytes;
    for (const std::size_t page : pages) {
      const Span span = snapshot_.pages()[page];
      const std::size_t place = bytes.size() + span.address % 8;
      bytes.resize((place + span.bytes + 7) / 8 * 8);
      machine_.read(span, &bytes[place]);
    }
    return bytes;
  }

  [[nodiscard]] bool touches_workspace(std::size_t page) const {
    const Span span = snapshot_.pages()[page];
    return span.address < workspace_.address + workspace_.bytes && workspace_.address < span.address + span.bytes;
  }

  /// The same as `read`, with zeros for the workspace.
  [[nodiscard]] std::string read_results(const Pages& pages) const {
    std::string bytes;
    for (const std::size_t page : pages) {
      const Span span = snapshot_.pages()[page];
      std::string own(span.bytes, 0);
      machine_.read(span, own.data());
      for (u64 i = 0; i < span.bytes; ++i)
        own[i] = span.address + i - workspace_.address < workspace_.bytes ? '\0' : own[i];
      bytes += own;
    }
    return bytes;
  }

  bool varies_only_in_scratch(Pages pages) {
    constexpr std::size_t kReplays = 16;
    constexpr std::size_t kMostPages = 64;
    constexpr u64 kMostWords = 1024;
    for (std::size_t done = 0; done < kReplays; ++done) {
      std::ranges::sort(pages);
      pages.erase(std::unique(pages.begin(), pages.end()), pages.end());
      if (pages.size() > kMostPages) return false;
      const Digests one = now_;
      const std::string bytes = read(pages);
      const std::string results = read_results(pages);
      replay_whole();
      const Difference found = classify(bytes, read(pages));
      const bool are_sums = found.kind == Kind::noise && !found.are_counts;
      if (are_sums || found.words > kMostWords || results != read_results(pages)) return false;
      for (const std::size_t page : differing(one, now_)) {
        if (!touches_workspace(page)) return false;
        pages.push_back(page);
      }
    }
    return true;
  }

  /// Reads this result, and replays until there is another to read.
  Difference catch_difference(Pages watched) {
    constexpr std::size_t kMostPages = 1024;
    constexpr std::size_t kMostTries = 256;
    constexpr double kMostSeconds = 2;
    if (written_.size() <= kMostPages) watched.insert(watched.end(), written_.begin(), written_.end());
    std::ranges::sort(watched);
    watched.erase(std::unique(watched.begin(), watched.end()), watched.end());
    watched.resize(std::min(watched.size(), kMostPages));
    const Digests one = now_;
    const std::string bytes = read(watched);
    const double start = seconds_now();
    for (std::size_t tries = 0; tries < kMostTries && (tries < 2 || seconds_now() - start < kMostSeconds); ++tries) {
      replay_whole();
      const auto seen = std::ranges::count_if(watched, [&](std::size_t page) { return now_[page] != one[page]; });
      if (seen == 0) continue;
      Difference difference = classify(bytes, read(watched));
      difference.is_partial = std::ssize(differing(one, now_)) > seen;
      return difference;
    }
    return {};
  }

  Machine& machine_;
  const Snapshot& snapshot_;
  const Launch& launch_;
  Span workspace_;
  Digests now_;
  Pages written_;
  std::vector<std::pair<u64, std::string>> on_host_;  ///< What the first launch left there.
  bool restores_host_ = false;
  std::size_t replays_ = 0;
};

}  // namespace

Finding replay(Machine& machine, const Snapshot& snapshot, const Launch& launch, Effort effort, Span workspace,
               const Original* original) {
  Replayer replayer(machine, snapshot, launch, workspace);
  Finding finding = replayer.run(effort);
  if (original != nullptr) finding.gap = replayer.hold_against(*original);
  return finding;
}

double seconds_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace ordito::replay
