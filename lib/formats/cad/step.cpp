// STEP's clear text, ISO 10303-21, as entities and the references between them. No geometry is evaluated.
#include <set>
#include <unordered_map>

#include "formats/readers.hpp"
#include "formats/scanner.hpp"

namespace ordito::formats {
namespace {

/// Whether the schemas declare the entity's lists of references as SETs, which have no order.
bool has_sets(std::string_view type) {
  // clang-format off
  static const std::set<std::string_view> kTypes{
      "ADVANCED_FACE", "BREP_WITH_VOIDS", "CLOSED_SHELL", "CONNECTED_FACE_SET", "DERIVED_UNIT", "DRAUGHTING_MODEL", "FACE",
      "FACE_SURFACE", "FILL_AREA_STYLE", "GEOMETRIC_CURVE_SET", "GEOMETRIC_SET", "GLOBAL_UNCERTAINTY_ASSIGNED_CONTEXT",
      "GLOBAL_UNIT_ASSIGNED_CONTEXT", "MECHANICAL_DESIGN_GEOMETRIC_PRESENTATION_REPRESENTATION", "OPEN_SHELL",
      "OVER_RIDING_STYLED_ITEM", "PRESENTATION_LAYER_ASSIGNMENT", "PRESENTATION_STYLE_ASSIGNMENT", "PRODUCT",
      "PRODUCT_RELATED_PRODUCT_CATEGORY", "REPRESENTATION", "SHELL_BASED_SURFACE_MODEL", "STYLED_ITEM",
      "SURFACE_SIDE_STYLE"};
  // clang-format on
  return kTypes.contains(type) || type.ends_with("SHAPE_REPRESENTATION");
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_keyword_letter(char c) { return std::isalpha(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '!'; }

class StepReader {
 public:
  explicit StepReader(const Source& source) : rest_(without_bom(source.view())) {}

  Graph read() {
    for (std::string_view first; (first = token()) != "END-ISO-10303-21";) {
      if (first == "ANCHOR" || first == "REFERENCE") throw Unsupported(fmt::format("it has a section {}", first));
      read_statement(first);
    }
    if (token() != ";") fail_here("a semicolon is missing");
    skip_blanks();
    if (rest_.find_first_not_of(std::string_view("\0\x1a", 2)) != std::string_view::npos)
      throw Unsupported("more follows its end");
    resolve_links();
    measure();
    return std::move(graph_);
  }

 private:
  [[noreturn]] void fail_here(const std::string& message) const { throw TextError(rest_.data(), message); }
  [[noreturn]] void fail_at_end() const { fail_here("the file is truncated: END-ISO-10303-21; is missing"); }

  void skip_blanks() {
    for (;;) {
      rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
      if (!rest_.starts_with("/*")) return;
      const std::size_t end = rest_.find("*/", 2);
      if (end == std::string_view::npos) fail_here("a comment is not closed, so the file may be truncated");
      rest_.remove_prefix(end + 2);
    }
  }

  /// Two apostrophes stand for one, as two backslashes do. After \S\ comes any character, even an apostrophe.
  [[nodiscard]] std::size_t string_size() const {
    for (std::size_t at = 1; at < rest_.size(); ++at) {
      const std::string_view here = rest_.substr(at);
      const bool is_doubled = here.size() > 1 && here[1] == here[0];
      if (here[0] == rest_[0] && !is_doubled) return at + 1;
      if (is_doubled && (here[0] == rest_[0] || here[0] == '\\')) ++at;
      // Other directives end in a backslash too.
      if (here.starts_with("\\X0\\") || here.starts_with("\\S\\")) at += 3;
    }
    fail_here("a string is not closed, so the file may be truncated");
  }

  std::string_view token() {
    skip_blanks();
    if (rest_.empty()) fail_at_end();
    const char first = rest_[0];
    std::size_t size = 1;
    if (first == '\'' || first == '"') {
      size = string_size();
    } else if (is_keyword_letter(first) || is_digit(first) || first == '#' || first == '.' || first == '+' ||
               first == '-') {
      const auto goes_on = [](char c) {
        return is_keyword_letter(c) || is_digit(c) || c == '.' || c == '+' || c == '-';
      };
      while (size < rest_.size() && goes_on(rest_[size])) ++size;
      if (size == rest_.size()) fail_at_end();
    }
    return std::exchange(rest_, rest_.substr(size)).substr(0, size);
  }

  [[nodiscard]] std::uint64_t number_in(std::string_view name) const {
    Scanner scanner(name.substr(1));
    std::int64_t number = -1;
    if (!scanner.take_integer(number) || !scanner.at_end() || number < 0 || name.size() > 19)
      fail_here(excerpt(name) + " is not the name of an entity");
    return static_cast<std::uint64_t>(number);
  }

  /// An entity, a line of the header or a section's keyword.
  void read_statement(std::string_view first) {
    constexpr int kDeepest = 200;
    Graph::Node node{{}, {}, first[0] == '#' ? number_in(first) : 0, 0, graph_.links.size(), 0, graph_.reals.size(), 0};
    if (first[0] == '#' && token() != "=") fail_here(fmt::format("= is missing after {}", first));
    std::string_view word = first[0] == '#' ? token() : first;
    const int top = word == "(" ? 1 : 0;  // A complex entity is a list of its parts.
    form_.clear();
    int depth = 0;
    std::uint32_t slot = 0;
    for (bool in_sets = false, follows_link = false; word != ";"; word = token()) {
      depth += word == "(" ? 1 : word == ")" ? -1 : 0;
      if (depth > kDeepest) fail_here("its lists are nested past the limit of 200 levels");
      if (depth < 0 || word == "=") fail_here(excerpt(word) + " is out of place");
      if (depth == top && is_keyword_letter(word[0])) {
        in_sets = has_sets(word);
        if (node.type.empty()) node.type = word;
      }
      if (word[0] == '#') {
        graph_.links.push_back({0, in_sets && follows_link && depth > top + 1 ? slot : ++slot});
        targets_.push_back(number_in(word));
      }
      follows_link = word[0] == '#' || (follows_link && word == ",");
      add_to_form(word);
    }
    if (depth != 0) fail_here("a bracket is not closed");
    node.text = {first.data(), rest_.data()};
    node.form = std::hash<std::string>{}(form_);
    node.link_count = graph_.links.size() - node.first_link;
    node.real_count = graph_.reals.size() - node.first_real;
    // These say who wrote the file, when, and about what.
    if (first == "FILE_NAME" || first == "FILE_DESCRIPTION") return;
    check_limit(graph_.nodes.size(), "entities");
    if (first[0] == '#' && !places_.emplace(node.number, graph_.nodes.size()).second)
      fail_here(fmt::format("{} is given twice", first));
    graph_.nodes.push_back(node);
  }

  void add_to_form(std::string_view word) {
    const bool is_number = is_digit(word[0]) || word[0] == '+' || word[0] == '-';
    if (is_number && word.find_first_of(".Ee") != std::string_view::npos) {
      graph_.reals.push_back(Scanner(word).real<double>("a real"));
      word = "0.";
    }
    // A line may be broken anywhere in a string.
    for (const char c : word.substr(0, word[0] == '#' ? 1 : word.size())) {
      if (c != '\r' && c != '\n') form_ += c;
    }
    form_ += ' ';
  }

  /// A reference to nothing leads back to its own entity, and its number is part of the form.
  void resolve_links() {
    for (std::uint32_t i = 0; i < graph_.nodes.size(); ++i) {
      Graph::Node& node = graph_.nodes[i];
      for (std::size_t k = node.first_link; k < node.first_link + node.link_count; ++k) {
        const auto found = places_.find(targets_[k]);
        graph_.links[k].target = found != places_.end() ? found->second : i;
        if (found == places_.end()) node.form = 31 * node.form + targets_[k] + 1;
      }
    }
  }

  /// By its vertices if it has two, as the points that place planes and lines may lie far outside.
  void measure() {
    const bool is_ifc =
        std::ranges::any_of(graph_.nodes, [](const Graph::Node& node) { return node.type == "IFCCARTESIANPOINT"; });
    graph_.point_type = is_ifc ? "IFCCARTESIANPOINT" : "CARTESIAN_POINT";
    for (const std::string_view type : {std::string_view("VERTEX_POINT"), graph_.point_type}) {
      std::array<double, 3> low{HUGE_VAL, HUGE_VAL, HUGE_VAL};
      std::array<double, 3> high{-HUGE_VAL, -HUGE_VAL, -HUGE_VAL};
      for (std::size_t i = 0; i < graph_.nodes.size(); ++i) {
        if (graph_.nodes[i].type != type) continue;
        const auto xyz = graph_.reals_of(graph_.links_of(i).empty() ? i : graph_.links_of(i)[0].target);
        for (std::size_t k = 0; k < std::min<std::size_t>(xyz.size(), 3) && std::isfinite(xyz[k]); ++k) {
          low[k] = std::min(low[k], xyz[k]);
          high[k] = std::max(high[k], xyz[k]);
        }
      }
      double size = 0;
      for (std::size_t k = 0; k < 3; ++k) {
        graph_.diagonal = std::hypot(graph_.diagonal, std::max(high[k] - low[k], 0.0));
        if (low[k] <= high[k]) size = std::max({size, std::abs(low[k]), std::abs(high[k])});
      }
      if (graph_.diagonal > 1e-9 * size) return;
    }
  }

  std::string_view rest_;
  Graph graph_;
  std::string form_;
  std::vector<std::uint64_t> targets_;
  std::unordered_map<std::uint64_t, std::uint32_t> places_;
};

}  // namespace

Graph read_step(Source& source) { return StepReader(source).read(); }

}  // namespace ordito::formats
