#include "spec.hpp"

#include <yaml-cpp/yaml.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "render/secrets.hpp"

namespace ordito::app {
namespace {

constexpr std::size_t kLargestSpec = std::size_t{16} << 20;
constexpr int kDeepestKey = 3;

std::vector<YAML::Node> parse(const std::string& text) {
  try {
    return YAML::LoadAll(text);
  } catch (const YAML::Exception& error) {
    const char* hint = text.find("\n\t") != std::string::npos       ? "; indent with spaces, not tabs"
                       : text.find("\xC2\xA0") != std::string::npos ? "; the text has a non-breaking space in it"
                                                                    : "";
    fail("line {}: not valid YAML: {}{}", error.mark.line + 1, printable(error.msg), hint);
  }
}

Values values_of(const YAML::Node& node) {
  if (node.IsScalar()) return {node.Scalar()};
  Values values;
  for (const YAML::Node& item : node) {
    if (!item.IsScalar())
      fail("line {}: a list may hold only plain values; put this one in quotes", item.Mark().line + 1);
    values.push_back(item.Scalar());
  }
  return values;
}

/// Aliases could nest a small file into a huge tree, so the depth and the number of keys are limited.
void flatten(const YAML::Node& map, const std::string& prefix, int depth, const std::string& path,
             std::vector<Assignment>& out) {
  for (const auto& member : map) {
    const int line = member.first.Mark().line + 1;
    const std::string key = prefix + member.first.Scalar();
    if (depth == kDeepestKey || out.size() > 1000)
      fail("line {}: the spec is past the limit of 3 levels and 1,000 keys", line);
    if (member.second.IsMap() && member.second.size() > 0) {
      flatten(member.second, key + ".", depth + 1, path, out);
    } else {
      out.push_back({key, values_of(member.second), fmt::format("{}: line {}", path, line)});
    }
  }
}

}  // namespace

std::vector<Assignment> read_spec(const std::string& path) {
  return at_place(path, [&] {
    const Bytes bytes(path);
    if (bytes.view().size() > kLargestSpec) fail("the spec is past the limit of 16 MiB");
    // yaml-cpp takes a lone CR, which YAML counts as a line break, for part of a value.
    std::string text(bytes.view());
    if (text.find('\n') == std::string::npos) std::replace(text.begin(), text.end(), '\r', '\n');
    std::vector<YAML::Node> documents;
    for (const YAML::Node& document : parse(text)) {
      if (!document.IsNull()) documents.push_back(document);
    }
    if (documents.empty()) fail("the spec is empty");
    if (documents.size() > 1)
      fail("line {}: a spec is one YAML document, and a second starts here", documents[1].Mark().line + 1);
    if (!documents[0].IsMap())
      fail("line {}: a spec is a map of keys to values, such as 'runs: 64'", documents[0].Mark().line + 1);
    std::vector<Assignment> assignments;
    flatten(documents[0], "", 0, path, assignments);
    return assignments;
  });
}

Values parse_yaml_list(const std::string& text) {
  const std::vector<YAML::Node> documents = parse(text);
  if (documents.size() != 1 || !documents[0].IsSequence()) fail("expected a list such as [cpu, sim]");
  return values_of(documents[0]);
}

std::string resolved_spec(const Settings& settings) {
  YAML::Node root;
  for (const Setting& setting : settings.all()) {
    if (!setting.in_spec || !setting.is_repeated || setting.values.empty()) continue;
    Values values = render::masked(setting.values);
    if (setting.type == Setting::Type::path || setting.type == Setting::Type::paths) {
      for (std::string& value : values) value = fs::absolute(value);
    }
    const std::size_t dot = setting.key.find('.');
    YAML::Node place =
        dot == std::string::npos ? root[setting.key] : root[setting.key.substr(0, dot)][setting.key.substr(dot + 1)];
    place = setting.is_list() ? YAML::Node(values) : YAML::Node(values[0]);
  }
  return YAML::Dump(root) + "\n";
}

}  // namespace ordito::app
