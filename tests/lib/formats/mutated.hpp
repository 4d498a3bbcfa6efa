// Damage done at random to a file's bytes.
#pragma once

#include "compare/comparison.hpp"
#include "writers.hpp"

namespace writers {

inline std::string mutated(std::string bytes, Random& random) {
  constexpr std::array kPieces{"-1", "0", "4294967295", "99999999999999999999", "nan", "1e999", "\n", "\\\n",
                               "#",  "/", " ",          "\xff\xff\xff\x7f",     "[",   "}"};
  for (std::size_t edits = 1 + random() % 3; edits > 0 && !bytes.empty(); --edits) {
    const std::size_t at = random() % bytes.size();
    const std::size_t kind = random() % 5;
    if (kind == 0) bytes[at] = static_cast<char>(random());
    if (kind == 1) bytes[at] = static_cast<char>('0' + random() % 10);
    if (kind == 2) bytes.erase(at, random() % 12);
    if (kind == 3) bytes.replace(at, random() % 3, kPieces[random() % kPieces.size()]);
    if (kind == 4) bytes.insert(at, bytes.substr(random() % bytes.size(), random() % 30));
  }
  return bytes;
}

/// The distance between two surfaces takes a hundred times as long as reading them, so only some tries measure it.
inline ordito::compare::Tolerance tolerance_of_try(std::size_t number) {
  ordito::compare::Tolerance tolerance;
  tolerance.kind_only = number % 32 != 0;
  return tolerance;
}

template <class Work>
bool succeeds(const Work& work) {
  try {
    work();
    return true;
  } catch (const ordito::Error&) {
    return false;
  }
}

}  // namespace writers
