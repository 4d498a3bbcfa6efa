// The sole right to some places, for as long as it lives.
#pragma once

#include <map>

#include "outputs/shelter.hpp"

namespace ordito::outputs {

class Reservation {
 public:
  /// First puts back what killed runs left in shelters. Throws if a living run claims one of the places.
  Reservation(Claim claim, Rescue& rescue, Console& console);
  /// Puts back all that was set aside.
  ~Reservation();
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;

  /// Moves files and folders out of their places, and gives where each is now.
  [[nodiscard]] std::map<fs::path, fs::path> set_aside(const std::vector<fs::path>& homes);

 private:
  Shelter& shelter_at(const fs::path& site);
  /// Gives the shelter of a living run that is in our way; empty if there is none.
  [[nodiscard]] fs::path settle_with_others();
  void finish_for(Shelter& abandoned);
  void release() noexcept;

  Claim claim_;
  Rescue& rescue_;
  Console& console_;
  std::map<fs::path, Shelter> shelters_;
};

}  // namespace ordito::outputs
