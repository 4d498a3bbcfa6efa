#include "audit/findings.hpp"

#include <set>

#include "base/text.hpp"

namespace ordito::audit {
namespace {

struct Finding {
  std::string kind;
  std::string phrase;
  std::optional<Requirement> against;
  std::uint64_t count;
};

/// The gravest first, and also those that it does not have.
std::vector<Finding> counts_in(const Defects& defects) {
  std::vector<Finding> all;
  const auto add = [&](std::uint64_t count, const char* one, const char* many, std::optional<Requirement> against) {
    all.push_back({many, counted(count, one, many), against, count});
  };
  const ShapeDefects shape = defects.shape.value_or(ShapeDefects{});
  all.push_back({"inward faces", "faces that point inwards (it is inside out)", Requirement::oriented,
                 defects.inside_out ? 1U : 0U});
  add(defects.inside_out && shape.inward_parts == 1 ? 0 : shape.inward_parts, "part that faces inwards",
      "parts that face inwards", Requirement::oriented);
  add(defects.boundary_edges, "boundary edge", "boundary edges", Requirement::closed);
  if (shape.seam_edges > 0) all.back().phrase += fmt::format(" (a weld would close {})", with_commas(shape.seam_edges));
  add(defects.non_manifold_edges, "non-manifold edge", "non-manifold edges", Requirement::manifold);
  add(defects.flipped_edges, "flipped edge", "flipped edges", Requirement::oriented);
  add(shape.intersecting_faces, "face that crosses another", "faces that cross", Requirement::solid);
  add(shape.nested_parts, "shell that reaches into another", "shells that reach into others", Requirement::solid);
  all.push_back(
      {"no area", "no face with area", Requirement::solid, defects.parts == 0 ? defects.degenerate_faces : 0});
  add(shape.pinched_vertices, "pinched vertex", "pinched vertices", Requirement::manifold);
  add(defects.degenerate_faces, "degenerate face", "degenerate faces", Requirement::clean);
  add(defects.duplicate_faces, "duplicate face", "duplicate faces", Requirement::clean);
  add(shape.sliver_faces, "sliver", "slivers", std::nullopt);
  add(defects.unused_vertices, "unused vertex", "unused vertices", std::nullopt);
  all.push_back({"several parts", counted(defects.parts, "part"), std::nullopt, defects.parts > 1 ? defects.parts : 0});
  return all;
}

std::vector<Finding> findings_in(const Defects& defects) {
  std::vector<Finding> all = counts_in(defects);
  std::erase_if(all, [](const Finding& finding) { return finding.count == 0; });
  return all;
}

bool is_against(const Finding& finding, Requirement requirement) {
  return finding.against == requirement ||
         (requirement == Requirement::solid && finding.against && finding.against != Requirement::clean);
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

std::pair<int, std::uint64_t> gravity_of(const Defects& defects) {
  const std::vector<Finding> all = counts_in(defects);
  const auto gravest = std::ranges::find_if(all, [](const Finding& finding) { return finding.count > 0; });
  return {static_cast<int>(all.end() - gravest), gravest == all.end() ? 0 : gravest->count};
}

std::vector<std::string> growth_between(const Defects& before, const Defects& now) {
  const std::vector<Finding> old = counts_in(before);
  std::vector<std::string> sentences;
  for (std::size_t i = 0; const Finding& finding : counts_in(now)) {
    if (const std::uint64_t had = old[i++].count; finding.count > had)
      sentences.push_back(fmt::format("it has {}, and had {} in the baseline", finding.phrase,
                                      had > 0           ? with_commas(had)
                                      : i == old.size() ? "one"
                                                        : "none"));
  }
  return sentences;
}

std::vector<std::string> unmet(const std::vector<Requirement>& required, const Defects& defects) {
  std::vector<std::string> failures;
  for (const Requirement requirement : std::set(required.begin(), required.end())) {
    std::vector<std::string> reasons;
    for (const Finding& finding : findings_in(defects)) {
      if (is_against(finding, requirement)) reasons.push_back(finding.phrase);
    }
    if (!reasons.empty())
      failures.push_back(fmt::format("it is not {}: it has {}", name_of(requirement), joined(reasons, " and ")));
  }
  return failures;
}

}  // namespace ordito::audit
