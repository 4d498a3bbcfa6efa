#include "audit/findings.hpp"

#include <set>

#include "base/text.hpp"

namespace ordito::audit {
namespace {

struct Finding {
  std::string kind;
  std::string phrase;
  std::optional<Requirement> against;
};

std::vector<Finding> findings_in(const Defects& defects) {
  std::vector<Finding> all;
  const auto add = [&](std::uint64_t count, const char* one, const char* many, std::optional<Requirement> against) {
    if (count > 0) all.push_back({many, counted(count, one, many), against});
  };
  add(defects.boundary_edges, "boundary edge", "boundary edges", Requirement::closed);
  add(defects.non_manifold_edges, "non-manifold edge", "non-manifold edges", Requirement::manifold);
  add(defects.flipped_edges, "flipped edge", "flipped edges", Requirement::oriented);
  if (defects.inside_out)
    all.push_back({"inward faces", "faces that point inwards (it is inside out)", Requirement::oriented});
  add(defects.degenerate_faces, "degenerate face", "degenerate faces", Requirement::clean);
  add(defects.duplicate_faces, "duplicate face", "duplicate faces", Requirement::clean);
  add(defects.unused_vertices, "unused vertex", "unused vertices", std::nullopt);
  if (defects.parts > 1) all.push_back({"several parts", counted(defects.parts, "part"), std::nullopt});
  return all;
}

std::vector<std::string> each(const Defects& defects, std::string Finding::*text) {
  std::vector<std::string> texts;
  for (const Finding& finding : findings_in(defects)) texts.push_back(finding.*text);
  return texts;
}

}  // namespace

const char* closure_of(const MeshFacts& mesh) {
  if (!mesh.defects) return mesh.open_edges == 0 ? "closed" : "open";
  if (mesh.defects->boundary_edges > 0) return "open";
  return mesh.defects->non_manifold_edges > 0 ? "not manifold" : mesh.open_edges > 0 ? "open" : "closed";
}

std::vector<std::string> phrases_of(const Defects& defects) { return each(defects, &Finding::phrase); }
std::vector<std::string> kinds_of(const Defects& defects) { return each(defects, &Finding::kind); }

std::vector<std::string> sentences_of(const Fragility& fragility) {
  constexpr int kGood = Fragility::kDigits - 1;
  std::vector<std::string> sentences;
  if (const auto& volume = fragility.volume; volume && volume->digits < kGood) {
    std::string advice = "Use float64.";
    if (volume->digits_centred > volume->digits && volume->distance > 0.5) {
      advice = fmt::format(
          "The mesh lies {} diagonals from the origin, which costs {} of them: centre it{}.",
          volume->distance < 10 ? fmt::format("{:.1f}", volume->distance) : fmt::format("{:.0f}", volume->distance),
          volume->digits_centred - volume->digits, volume->digits_centred < kGood ? ", and use float64" : " first");
    }
    sentences.push_back(fmt::format("In ordinary float32 code, the volume keeps {} of its {} digits. {}",
                                    volume->digits, Fragility::kDigits, advice));
  }
  if (fragility.starved_faces > 0) {
    sentences.push_back(
        fmt::format("A sampler with a float32 running sum never picks {}, with {:.3g}% of the area. Sum in float64.",
                    counted(fragility.starved_faces, "face"), 100 * fragility.starved_area));
  }
  return sentences;
}

std::vector<std::string> unmet(const std::vector<Requirement>& required, const Defects& defects) {
  std::vector<std::string> failures;
  for (const Requirement requirement : std::set(required.begin(), required.end())) {
    std::vector<std::string> reasons;
    for (const Finding& finding : findings_in(defects)) {
      if (finding.against == requirement) reasons.push_back(finding.phrase);
    }
    if (!reasons.empty())
      failures.push_back(fmt::format("it is not {}: it has {}", name_of(requirement), joined(reasons, " and ")));
  }
  return failures;
}

}  // namespace ordito::audit
