#include "outputs/reservation.hpp"

#include <chrono>
#include <random>
#include <thread>

#include "base/error.hpp"
#include "base/text.hpp"
#include "process/interrupt.hpp"

namespace ordito::outputs {

Reservation::Reservation(Claim claim, Rescue& rescue, Console& console)
    : claim_(std::move(claim)), rescue_(rescue), console_(console) {
  // Long enough for the supervisor of a killed run to stop its command.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(3);
  try {
    // Each run claims before it looks, so of two that start together at least one sees the other, and steps back.
    for (std::random_device chance;; std::this_thread::sleep_for(std::chrono::milliseconds(10 + chance() % 90))) {
      process::check_interrupt();
      for (const Place& place : claim_.places) {
        const fs::path site = Shelter::site_for(place.is_glob() ? place.root() : place.root().parent_path());
        if (!site.empty()) shelter_at(site);
      }
      const fs::path rival = settle_with_others();
      if (rival.empty()) return;
      release();
      if (std::chrono::steady_clock::now() < deadline) continue;
      fail(
          "another 'ordito run', or a process that it started, is using the same --output (it holds the lock in {}); "
          "wait for it, or write to {{out}}",
          rival.string());
    }
  } catch (...) {
    release();
    throw;
  }
}

Reservation::~Reservation() { release(); }

Shelter& Reservation::shelter_at(const fs::path& site) {
  return shelters_.try_emplace(site, site, claim_).first->second;
}

fs::path Reservation::settle_with_others() {
  std::vector<Place> reach = claim_.places;
  reach.emplace_back(claim_.directory);
  fs::path rival;
  for (Shelter& other : Shelter::found_above(reach)) {
    const auto meets = [&](const std::vector<Place>& places) {
      return std::find_first_of(places.begin(), places.end(), other.claim().places.begin(), other.claim().places.end(),
                                std::mem_fn(&Place::overlaps)) != places.end();
    };
    const auto ours = shelters_.find(other.folder().parent_path());
    if (ours != shelters_.end() && ours->second.folder() == other.folder()) continue;
    if (!meets(reach) && other.claim().directory != claim_.directory) continue;
    if (other.lock()) {
      finish_for(other);
    } else if (meets(claim_.places)) {
      rival = other.folder();
    }
  }
  return rival;
}

void Reservation::finish_for(Shelter& abandoned) {
  if (!is_present(abandoned.folder() / "record")) return;  // Its run has just ended in order.
  const std::vector<fs::path> homes = abandoned.put_back(rescue_, console_);
  std::string message = "an earlier 'ordito run' was killed";
  if (!homes.empty()) {
    message += fmt::format("; {}{} had been moved aside, and is back", homes[0].string(),
                           homes.size() == 1 ? "" : " with " + counted(homes.size() - 1, "other"));
  }
  if (is_present(abandoned.claim().scratch))
    message += "; what its runs wrote is in " + abandoned.claim().scratch.string();
  console_.warn(message);
}

std::map<fs::path, fs::path> Reservation::set_aside(const std::vector<fs::path>& homes) {
  std::map<fs::path, fs::path> sheltered;
  std::error_code error;
  // A quota on a folder, as on XFS and Lustre, bars a rename out of it as a mount does. Then the file's own must do.
  for (const bool beside : {false, true}) {
    std::map<fs::path, fs::path> sites;
    std::map<fs::path, std::vector<fs::path>> by_site;
    for (const fs::path& home : homes) {
      if (sheltered.contains(home)) continue;
      fs::path& site = sites[home.parent_path()];
      if (site.empty() && !beside) site = Shelter::site_for(home.parent_path());
      by_site[site.empty() ? home.parent_path() : site].push_back(home);
    }
    for (const auto& [site, files] : by_site) {
      const std::vector<fs::path> paths = shelter_at(site).reserve(files);
      for (std::size_t i = 0; i < files.size(); ++i) {
        fs::rename(files[i], paths[i], error);
        if (!error) sheltered[files[i]] = paths[i];
        if (error && (beside || error != std::errc::cross_device_link))
          fail("cannot move {} aside for the runs: {}; have the command write to {{out}}", files[i].string(),
               error.message());
      }
    }
  }
  return sheltered;
}

void Reservation::release() noexcept {
  for (auto& [site, shelter] : shelters_) {
    try {
      shelter.put_back(rescue_, console_);
    } catch (const std::exception& error) {
      console_.error(fmt::format("some of your files are still in {}, and the next run will put them back: {}",
                                 shelter.folder().string(), error.what()));
    }
  }
  shelters_.clear();
}

}  // namespace ordito::outputs
