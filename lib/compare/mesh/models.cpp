#include <fmt/format.h>

#include <algorithm>
#include <variant>

#include "base/text.hpp"
#include "compare/compare.hpp"
#include "compare/mesh/align.hpp"
#include "compare/mesh/match_facets.hpp"
#include "compare/mesh/match_sorted.hpp"
#include "compare/mesh/remeshed.hpp"
#include "compare/mesh/similarity.hpp"
#include "compare/mesh/solids.hpp"
#include "compare/mesh/surface.hpp"
#include "compare/tables.hpp"
#include "geometry/boundary.hpp"

namespace ordito::compare {
namespace {

class MeshComparer {
 public:
  MeshComparer(const MeshFields& fields, const Model& a, const Model& b, Comparison& result)
      : m_(fields),
        groups_{a.groups, b.groups},
        types_(a.cell_types),
        face_(types_.empty() ? "face" : "cell"),
        unindexed_(types_.empty() && (a.unindexed || b.unindexed)),
        result_(result) {}

  std::vector<float> compare() {
    std::optional<Measured> best;
    std::vector<Row> partners;  // Of the faces; empty if they are in order.
    const auto measure_in_order = [&] {
      return measure({Pairing::in_order(m_.vertices_a), Pairing::in_order(m_.faces_a.size()),
                      std::vector<Row>(m_.faces_a.size())});
    };
    const bool numbered_alike = m_.vertices_a == m_.vertices_b && m_.faces_a == m_.faces_b;
    if (numbered_alike && !look_shuffled(m_.vertex, m_.vertices_a)) best = measure_in_order();
    // Vertices that changed places with near ones look like noise in order.
    const bool within = best && best->spread.beyond == 0;
    if (!within || (best->moved > 0 && have_same_rows(m_.vertex, m_.vertices_a))) {
      const MeshPairing pairing = match();
      Measured matched = measure(pairing);
      const bool complete = is_complete(pairing.faces) && is_complete(pairing.vertices);
      if (numbered_alike && !best && (!complete || matched.spread.beyond > 0)) best = measure_in_order();
      const bool better = !best || (within ? matched.spread.differing == 0 : matched.is_closer_than(*best));
      if (!best || (complete && better)) {
        best = std::move(matched);
        partners = pairing.faces.in_b;
        complete ? note_order(pairing) : note_changes(pairing);
      }
    }
    check_groups(partners);
    result_.spread.add(best->spread);
    result_.count(unindexed_ ? "moved_corners" : "moved_vertices", best->moved);
    return std::move(best->heat);
  }

 private:
  static bool is_complete(const Pairing& pairing) {
    return pairing.in_a.size() == pairing.in_b.size() &&
           std::find(pairing.in_b.begin(), pairing.in_b.end(), kNoRow) == pairing.in_b.end();
  }

  /// Groups may be renamed, but faces that were together must stay so.
  void check_groups(const std::vector<Row>& partners) {
    std::array<std::map<std::uint32_t, std::uint32_t>, 2> renamed;
    std::optional<std::array<std::uint32_t, 2>> last;
    for (std::size_t a = 0; a < groups_[0].size() && !groups_[1].empty(); ++a) {
      if (!partners.empty() && partners[a] == kNoRow) continue;
      const std::uint32_t ours = groups_[0][a];
      const std::uint32_t theirs = groups_[1][partners.empty() ? a : partners[a]];
      if (const std::array pair{ours, theirs}; std::exchange(last, pair) == pair) continue;
      if (renamed[0].try_emplace(ours, theirs).first->second != theirs ||
          renamed[1].try_emplace(theirs, ours).first->second != ours)
        return result_.restructure(fmt::format("face {} is grouped with other faces in the second", a));
    }
  }

  [[nodiscard]] MeshPairing match() const {
    if (unindexed_ && m_.faces_a.all_triangles() && m_.faces_b.all_triangles()) return match_facets(m_);
    MeshPairing pairing = match_faces_sorted(m_);
    if (unindexed_) return pairing;
    // What is left are vertices without faces, or without paired faces.
    match_rows(m_.vertex, pairing.vertices);
    if (m_.vertices_a == m_.vertices_b && is_complete(pairing.faces))
      match_remaining_rows(m_.vertex, 3, pairing.vertices);
    return pairing;
  }

  [[nodiscard]] std::string vertex_place(std::size_t vertex) const {
    const bool by_face = unindexed_ && m_.faces_a.all_triangles();
    return by_face ? fmt::format("face {}, corner {}", vertex / 3, vertex % 3) : fmt::format("vertex {}", vertex);
  }

  /// The default goes by the size of the whole, which may be more than a small part's. So no vertex may move by a
  /// tenth of its longest edge either, unless that is within its rounding.
  void hold_against_edges(const Pairing& vertices, Measured& measured) const {
    constexpr double kShareOfEdge = 0.1;
    constexpr double kStepsOfRounding = 16;
    const auto axes = std::span(m_.vertex).first(3);
    std::vector<float> longest(m_.vertices_a);
    // Most vertices soon have an edge that would allow the largest move of all, and need no more measuring.
    const auto is_safe = [&](std::size_t u) { return kShareOfEdge * longest[u] >= measured.spread.absolute; };
    for (std::size_t face = 0; face < m_.faces_a.size(); ++face) {
      const auto corners = m_.faces_a[face];
      if (std::ranges::all_of(corners, is_safe)) continue;
      for (std::size_t k = 0, last = corners.size() - 1; k < corners.size(); last = k++) {
        double length = 0;
        for (const Field& axis : axes) length = std::max(length, std::abs(axis.a[corners[k]] - axis.a[corners[last]]));
        for (const std::int32_t end : {corners[k], corners[last]})
          longest[end] = std::max(longest[end], heat_of(length));
      }
    }
    for (std::size_t u = 0; u < longest.size(); ++u) {
      if (is_safe(u) || measured.heat[u] == 0 || longest[u] == 0 || vertices.in_b[u] == kNoRow) continue;
      for (const Field& axis : axes) {
        const double gap = std::abs(axis.a[u] - axis.b[vertices.in_b[u]]);
        if (!(gap > kShareOfEdge * longest[u]) || !axis.rule.is_default()) continue;
        const double size = std::max({std::abs(axes[0].a[u]), std::abs(axes[1].a[u]), std::abs(axes[2].a[u])});
        if (gap <= kStepsOfRounding * step_at(size, axis.rule.steps())) continue;
        Spread& spread = measured.spread;
        if (spread.beyond++ == 0)
          spread.first_beyond = fmt::format("{}, {}: it moved by {:.3g}, and its edges are {:.3g} long",
                                            vertex_place(u), axis.name, gap, longest[u]);
        measured.heat[u] = heat_of(gap / kShareOfEdge / longest[u]);
        spread.note_moved(axis.name, measured.heat[u]);
        spread.note_need(axis.name, spread.absolute);
      }
    }
  }

  [[nodiscard]] Measured measure(const MeshPairing& pairing) const {
    Measured measured = measure_rows(m_.vertex, pairing.vertices, [&](std::size_t u) { return vertex_place(u); });
    if (measured.moved > 0 && measured.spread.beyond == 0) hold_against_edges(pairing.vertices, measured);
    Meter faces(m_.face, measured.spread);
    Meter face_corners(m_.corner, measured.spread);
    for (std::size_t a = 0; a < m_.faces_a.size(); ++a) {
      prefetch_partner(m_.face, pairing.faces.in_b, a);
      const Row b = pairing.faces.in_b[a];
      const auto corners = m_.faces_a[a];
      double excess = b == kNoRow ? HUGE_VAL : faces.add(a, b, [&] { return fmt::format("{} {}", face_, a); });
      for (std::size_t k = 0; b != kNoRow && !m_.corner.empty() && k < corners.size(); ++k) {
        const std::size_t partner = m_.faces_b.start(b) + (k + pairing.turns[a]) % corners.size();
        const auto place = [&] { return fmt::format("{} {}, corner {}", face_, a, k); };
        excess = std::max(excess, face_corners.add(m_.faces_a.start(a) + k, partner, place));
      }
      for (std::size_t k = 0; excess > 0 && k < corners.size(); ++k) {
        measured.heat[corners[k]] = std::max(measured.heat[corners[k]], heat_of(excess));
      }
    }
    faces.finish();
    face_corners.finish();
    return measured;
  }

  void note_order(const MeshPairing& pairing) {
    if (const auto u = pairing.vertices.first_displaced(); u && !unindexed_) {
      result_.reorder(fmt::format("vertex {} is vertex {} of the second", *u, pairing.vertices.in_b[*u]));
      result_.moved_rows[m_.vertices_a] = pairing.vertices.in_b;
    }
    if (const auto a = pairing.faces.first_displaced()) {
      result_.reorder(fmt::format("{0} {1} is {0} {2} of the second", face_, *a, pairing.faces.in_b[*a]));
      result_.moved_rows.try_emplace(m_.faces_a.size(), pairing.faces.in_b);
    }
    const auto turned = std::find_if(pairing.turns.begin(), pairing.turns.end(), [](Row turn) { return turn != 0; });
    if (turned != pairing.turns.end())
      result_.reorder(fmt::format("{} {} starts at another corner", face_, turned - pairing.turns.begin()));
  }

  /// The unpaired faces of A that pair with unpaired faces of B when their corners are reversed.
  [[nodiscard]] std::vector<Row> find_flipped(const std::vector<Row>& lost, const std::vector<Row>& added) const {
    constexpr std::size_t kMostSearched = 1 << 20;
    if (lost.empty() || added.empty() || lost.size() > kMostSearched) return {};
    const auto part = [](const Polygons& faces, const std::vector<Row>& rows, bool reverse) {
      Polygons result;
      for (const Row row : rows) {
        const auto corners = faces[row];
        reverse ? result.corners.insert(result.corners.end(), corners.rbegin(), corners.rend())
                : result.corners.insert(result.corners.end(), corners.begin(), corners.end());
        result.end_face();
      }
      return result;
    };
    const Polygons reversed = part(m_.faces_a, lost, true);
    const Polygons others = part(m_.faces_b, added, false);
    const Fields positions(m_.vertex.begin(), m_.vertex.begin() + 3);
    const MeshPairing pairing = match_faces({reversed, others, m_.vertices_a, m_.vertices_b, positions, {}, {}, false});
    std::vector<Row> flipped;
    for (std::size_t i = 0; i < lost.size(); ++i) {
      if (pairing.faces.in_b[i] != kNoRow && (types_.empty() || types_[lost[i]].number == 0))
        flipped.push_back(lost[i]);
    }
    return flipped;
  }

  void note_changes(const MeshPairing& pairing) {
    const std::vector<Row> lost = unpaired(pairing.faces.in_b);
    const std::vector<Row> added = unpaired(pairing.faces.in_a);
    const std::vector<Row> flipped = find_flipped(lost, added);
    if (!flipped.empty()) result_.restructure(fmt::format("{} {} is flipped", face_, flipped.front()));
    if (lost.size() > flipped.size() || added.size() > flipped.size()) {
      const auto other = std::mismatch(flipped.begin(), flipped.end(), lost.begin()).second;
      result_.restructure(
          other != lost.end()
              ? fmt::format("{} {} of the first has no partner with the same corners and connections", face_, *other)
              : fmt::format("the second has {} more", counted(added.size() - flipped.size(), face_)));
    }
    result_.count("flipped_" + face_ + "s", flipped.size());
    result_.count("lost_" + face_ + "s", lost.size() - flipped.size());
    result_.count("added_" + face_ + "s", added.size() - flipped.size());
    if (unindexed_) return;
    const std::size_t lost_vertices = unpaired(pairing.vertices.in_b).size();
    const std::size_t added_vertices = unpaired(pairing.vertices.in_a).size();
    if (lost_vertices + added_vertices > 0) {
      result_.restructure(
          fmt::format("{} against {}", counted(m_.vertices_a, "vertex", "vertices"), with_commas(m_.vertices_b)));
    }
    result_.count("lost_vertices", lost_vertices);
    result_.count("added_vertices", added_vertices);
  }

  const MeshFields& m_;
  std::array<std::span<const std::uint32_t>, 2> groups_;
  std::span<const CellType> types_;
  std::string face_;  ///< What one is called.
  bool unindexed_;
  Comparison& result_;
};

void compare_remainder(Model& a, Model& b, const Tolerance& tolerance, Comparison& result) {
  const double diagonal = a.other_data.empty() ? 0 : diagonal_of(a.vertex_data, b.vertex_data);
  for (const auto& [name, table] : b.other_data) {
    if (!a.other_data.contains(name)) result.restructure("only the second has " + excerpt(name));
  }
  for (auto& [name, table] : a.other_data) {
    if (!b.other_data.contains(name)) {
      result.restructure("only the first has " + excerpt(name));
      continue;
    }
    Table& other = b.other_data[name];
    const Fields fields = pair_columns(table, other, tolerance, excerpt(name), result, diagonal);
    if (!fields.empty()) compare_rows(fields, table.rows, other.rows, excerpt(name) + " row", result);
  }
  compare_facts(a.facts, b.facts, result);
  if (a.format == b.format && a.storage_order != b.storage_order) {
    result.reorder(std::string(a.stored_things) + " in another order");
  }
}

void excuse_if_recut(const MeshFields& fields, const Model& a, const Model& b, Comparison& result) {
  const std::optional<std::size_t> recut = recut_triangles(fields, a, b);
  // With the same triangles, what changed is something else, such as which corners share a vertex.
  if (!recut || (*recut == 0 && a.faces.all_triangles() && b.faces.all_triangles())) return;
  result = {};
  result.kind = Kind::retriangulated;
  result.first = "flat faces are cut into other triangles";
  result.count("recut_triangles", *recut);
}

/// The comparison of two models that are one shape, or else why they are not.
std::variant<Comparison, std::string> try_remeshed(Model& a, Model& b, const Tolerance& tolerance, Comparison result) {
  if (!a.numbered_by.empty() || !b.numbered_by.empty())
    return (a.numbered_by.empty() ? b : a).numbered_by + " depend on the mesh";
  compare_remainder(a, b, tolerance, result);
  result.conclude();
  if (result.kind == Kind::changed) return result.first;
  const double limit = distance_limit(a, b, tolerance);
  if (std::string reason = why_not_remeshed(a, b, limit); !reason.empty()) return reason;
  result = {};
  result.kind = Kind::remeshed;
  result.first =
      fmt::format("other vertices and faces, on surfaces that are everywhere within {:.3g} of each other", limit);
  result.notes = {"the first has " + size_in_words(a), "the second has " + size_in_words(b)};
  return result;
}

/// A mesher may start a solid at any corner.
std::vector<float> compare_faces(const MeshFields& fields, Model& a, Model& b, Comparison& result) {
  Comparison turned = result;
  std::vector<float> heat = MeshComparer(fields, a, b, result).compare();
  const auto lost = [](const Comparison& found) {
    return found.counts.contains("lost_cells") ? found.counts.at("lost_cells") : 0;
  };
  if (lost(result) == 0 || !turn_solids(a) || !turn_solids(b)) return heat;
  std::vector<float> heat_turned = MeshComparer(fields, a, b, turned).compare();
  if (lost(turned) >= lost(result)) return heat;
  turned.reorder("a cell starts at another corner");
  result = std::move(turned);
  return heat_turned;
}

/// In float32 about the first corner, which is exact enough for three digits of what is beyond the default tolerance.
std::optional<SurfaceDistance> distance_between(const Model& a, const Model& b) {
  const auto mesh_of = [&](const Model& model) {
    std::vector<float> positions(3 * model.vertex_data.rows);
    for (std::size_t axis = 0; axis < 3; ++axis) {
      const double origin = a.vertex_data.columns[axis].values[a.faces.corners[0]];
      for (std::size_t i = axis; const double x : model.vertex_data.columns[axis].values) {
        const double offset = std::isfinite(origin) ? x - origin : x;
        positions[std::exchange(i, i + 3)] = std::abs(offset) < 1e30 ? static_cast<float>(offset) : 0;
      }
    }
    return surface_mesh(model, std::move(positions));
  };
  const TriangleMesh first = mesh_of(a);
  const TriangleMesh second = mesh_of(b);
  if (first.faces.empty() || second.faces.empty()) return std::nullopt;
  const SurfaceDistance distance = surface_distance(first, second);
  return distance.largest > 1e-7 * diagonal_of(a.vertex_data, b.vertex_data) ? distance : SurfaceDistance{};
}

}  // namespace

Comparison compare_models(Model a, Model b, const Tolerance& tolerance, bool want_heat) {
  Comparison result;
  for (Model* model : {&a, &b}) {
    if (tolerance.geometry_only) keep_only_geometry(*model);
    result.may_be_appearance = result.may_be_appearance || model->vertex_data.columns.size() > 3 ||
                               !model->face_data.columns.empty() || !model->corner_data.columns.empty() ||
                               !model->facts.empty();
  }
  align_formats(a, b, result);
  std::variant<Comparison, std::string> remeshed;
  const bool may_be_remeshed = tolerance.remeshed && a.faces.size() > 0 && b.faces.size() > 0;
  // No milder kind can hold then, and pairing faces that have no partners is slow.
  const bool tries_first = may_be_remeshed && a.faces.size() != b.faces.size() && !tolerance.retriangulated;
  const Comparison aligned = result;
  if (tries_first && (remeshed = try_remeshed(a, b, tolerance, aligned)).index() == 0) return std::get<0>(remeshed);
  const MeshFields fields{a.faces,
                          b.faces,
                          a.vertex_data.rows,
                          b.vertex_data.rows,
                          pair_columns(a.vertex_data, b.vertex_data, tolerance, "vertices", result),
                          pair_columns(a.face_data, b.face_data, tolerance, "faces", result),
                          pair_columns(a.corner_data, b.corner_data, tolerance, "corners", result)};
  Comparison apart_from_faces = result;
  std::vector<float> heat = a.faces.size() + b.faces.size() == 0
                                ? compare_rows(fields.vertex, fields.vertices_a, fields.vertices_b, "point", result)
                                : compare_faces(fields, a, b, result);
  if (const std::string& user = a.numbered_by.empty() ? b.numbered_by : a.numbered_by;
      result.reordered && !user.empty())
    result.restructure(fmt::format("{}, and {} depend on the order", result.first, user));
  compare_remainder(a, b, tolerance, result);
  result.conclude();
  if (result.kind == Kind::changed && tolerance.retriangulated && a.cell_types.empty() && a.numbered_by.empty() &&
      b.numbered_by.empty()) {
    compare_remainder(a, b, tolerance, apart_from_faces);
    apart_from_faces.conclude();
    if (apart_from_faces.kind != Kind::changed) excuse_if_recut(fields, a, b, result);
  }
  if (result.kind == Kind::changed && may_be_remeshed) {
    if (!tries_first && (remeshed = try_remeshed(a, b, tolerance, aligned)).index() == 0) return std::get<0>(remeshed);
    result.notes.push_back("not remeshed: " + std::get<1>(remeshed));
  }
  if (a.faces.size() != b.faces.size() && !tolerance.retriangulated && !tolerance.remeshed)
    result.may_be_appearance = false;
  if (result.kind == Kind::changed && !tolerance.kind_only) {
    if (std::string steps = similarity_between(a, b); !steps.empty()) result.notes.push_back(std::move(steps));
  }
  // Where only a simulation's fields moved, its surface is not worth finding.
  const bool may_be_apart = a.cell_types.empty() || result.restructured || result.spread.has_moved_positions();
  if (result.kind == Kind::changed && !tolerance.kind_only && may_be_apart && a.faces.size() > 0 && b.faces.size() > 0)
    result.distance = distance_between(a, b);
  if (want_heat && result.kind > Kind::metadata) {
    const auto mesh_of = [](const Model& model) { return surface_mesh(model, rounded_positions(model.vertex_data)); };
    result.heat = Heat{mesh_of(a), std::move(heat), mesh_of(b)};
  }
  return result;
}

}  // namespace ordito::compare
