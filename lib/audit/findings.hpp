// A mesh's defects and its fragility in words, and what --require makes of them.
#pragma once

#include "audit/entry.hpp"
#include "audit/options.hpp"

namespace ordito::audit {

/// "closed", "open" or "not manifold".
[[nodiscard]] const char* closure_of(const MeshFacts& mesh);
/// Such as "3 boundary edges"; none for a sound mesh of one part.
[[nodiscard]] std::vector<std::string> phrases_of(const Defects& defects);
/// The same without their counts, to count meshes by.
[[nodiscard]] std::vector<std::string> kinds_of(const Defects& defects);
/// A sentence for each thing that float32 does wrong, with what helps.
[[nodiscard]] std::vector<std::string> sentences_of(const Fragility& fragility);
/// Greater for a mesh with a graver kind of defect, and then with more of those.
[[nodiscard]] std::pair<int, std::uint64_t> gravity_of(const Defects& defects);
/// A sentence for each count that has grown.
[[nodiscard]] std::vector<std::string> growth_between(const Defects& before, const Defects& now);
/// A failure for each requirement that the mesh does not meet.
[[nodiscard]] std::vector<std::string> unmet(const std::vector<Requirement>& required, const Defects& defects);

}  // namespace ordito::audit
