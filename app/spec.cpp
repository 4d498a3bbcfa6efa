#include "spec.hpp"

#include <yaml-cpp/yaml.h>

#include <set>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "render/secrets.hpp"

namespace ordito::app {
namespace {

constexpr std::size_t kLargestSpec = std::size_t{16} << 20;
constexpr int kDeepestKey = 3;

int line_of(const YAML::Node& node) { return node.Mark().line + 1; }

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
    if (!item.IsScalar()) fail("line {}: a list may hold only plain values; put this one in quotes", line_of(item));
    values.push_back(item.Scalar());
  }
  return values;
}

/// With those that `<<` brings from other maps.
std::vector<std::pair<YAML::Node, YAML::Node>> members_in(const YAML::Node& map, int depth = 0) {
  std::vector<std::pair<YAML::Node, YAML::Node>> members;
  for (const auto& member : map) {
    const YAML::Node& value = member.second;
    if (member.first.Scalar() != "<<" || !value.IsMap() || depth == kDeepestKey) {
      members.emplace_back(member.first, value);
      continue;
    }
    for (const auto& merged : members_in(value, depth + 1)) {
      if (!map[merged.first.Scalar()]) members.push_back(merged);
    }
  }
  return members;
}

/// Aliases could nest a small file into a huge tree, so the depth and the number of keys are limited.
void flatten(const YAML::Node& map, const std::string& prefix, int depth, const std::string& path,
             std::vector<Assignment>& out) {
  for (const auto& member : members_in(map)) {
    const int line = line_of(member.first);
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

YAML::Node map_in(const std::string& path) {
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
    fail("line {}: a spec is one YAML document, and a second starts here", line_of(documents[1]));
  if (!documents[0].IsMap())
    fail("line {}: a spec is a map of keys to values, such as 'runs: 64'", line_of(documents[0]));
  return documents[0];
}

std::vector<Assignment> assignments_in(const YAML::Node& map, const std::string& path) {
  if (!map.IsMap() && !map.IsNull()) fail("line {}: expected keys and values, such as 'runs: 4'", line_of(map));
  std::vector<Assignment> assignments;
  flatten(map, "", 0, path, assignments);
  return assignments;
}

std::vector<JobSpec> jobs_in(const YAML::Node& map, const std::string& path) {
  if (!map.IsMap())
    fail("line {}: 'jobs' has a name and a spec for each job, as in 'export: {{command: [./export]}}'", line_of(map));
  std::vector<JobSpec> jobs;
  std::set<std::string> seen;
  for (const auto& member : map) {
    const std::string& name = member.first.Scalar();
    const int line = line_of(member.first);
    if (name.empty() || name.find_first_of(".-") == 0 || name.find_first_of("/\\") != std::string::npos ||
        printable(name) != name)
      fail("line {}: a job's name is that of a folder, so it cannot be {}", line, excerpt(name));
    if (!seen.insert(lower_case(name)).second) fail("line {}: there is a job {} already", line, excerpt(name));
    jobs.push_back({name, fmt::format("{}: line {}", path, line), assignments_in(member.second, path)});
  }
  return jobs;
}

}  // namespace

std::vector<Assignment> read_spec(const std::string& path) {
  return at_place(path, [&] { return assignments_in(map_in(path), path); });
}

JobSpecs read_jobs(const std::string& path) {
  return at_place(path, [&] {
    JobSpecs specs;
    std::set<std::string> seen;
    for (const auto& member : map_in(path)) {
      const std::string& key = member.first.Scalar();
      const int line = line_of(member.first);
      if (!seen.insert(key).second) fail("line {}: {} is given twice", line, excerpt(key));
      if (key == "defaults") {
        specs.defaults = assignments_in(member.second, path);
      } else if (key == "jobs") {
        specs.jobs = jobs_in(member.second, path);
      } else {
        fail("line {}: unknown key {}; the file has 'jobs', and may have 'defaults'", line, excerpt(key));
      }
    }
    if (specs.jobs.empty()) fail("it has no jobs");
    return specs;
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
