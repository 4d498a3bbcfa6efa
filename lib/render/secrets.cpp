#include "render/secrets.hpp"

#include <re2/re2.h>
#include <unistd.h>

#include <cstring>
#include <deque>
#include <mutex>
#include <set>

namespace ordito::render {
namespace {

using Secrets = std::set<std::string>;

/// How the name of a secret ends. The short words count only by themselves, and not in `bypass` or `author`.
const std::string kName =
    R"((?:token|passw(?:or)?d|passphrase|(?:store|key)pass|secret|credentials?|(?:api|access|secret|private|license|account)[-_]?key|)"
    R"((?:\b|_)(?:pass|pwd|pat|auth|sig|signature)))";
/// In quotes, or up to what ends a word of a shell or a field of a URL.
const std::string kValue = R"re(("[^"]*"|'[^']*'|[^\s"'&;|()]+))re";

/// The clients whose -p is a password, joined to it or as the next word.
const std::string kTakesJoined = R"((?:mysql\w*|mariadb[-\w]*|sshpass|7z[azr]?|(?:un)?rar))";
const std::string kTakesApart = R"((?:sshpass|mongo\w*|(?:docker|podman|helm registry|oc|az) login))";

/// The one group of each is the secret.
const std::deque<RE2>& patterns() {
  static const std::deque<RE2> kPatterns = [] {
    const std::vector<std::string> texts{
        "(?is)^[-\\w.]*" + kName + R"(=([^\s"']\S*|[^="'][^=]*|"[^"]*"|'[^']*')$)",
        R"(://[^\s/@:]*:([^\s/]+)@)",
        R"(https?://([^\s/@:]{16,})@)",
        R"((?i)\b(?:bearer|authorization: *(?:basic|token)) +([^\s"']+))",
        R"((?i)(?:^|\s)(?:-u|--user)[ =]["']?[^\s:"']+:([^\s"']+))",
        R"((?i)\bcookie: *([^"'\n]+))",
        R"((?i)key[= ]([a-z0-9]{20,})\b)",
        R"re((?i)(?:(?:^|\s)--?key[= ]|\.key=)("[^"]{6,}"|'[^']{6,}'|[^\s"'&;|()]{6,}))re",
        fmt::format(R"(\b{}\b[^;&|\n]*?\s-p{})", kTakesJoined, kValue),
        fmt::format(R"(\b{}\b[^;&|\n]*?\s-p +{})", kTakesApart, kValue),
        R"((?i)://\S*[?&]key=([^\s"'&]+))",
        R"(\b((?:gh[pousr]_|github_pat_|glpat-|xox[abps]-)[-\w]{20,}|hf_[A-Za-z]{30,}|sk-[-\w]{32,}))",
        fmt::format(R"((?i){}(?:=|["']?: +|":){})", kName, kValue),
        fmt::format(R"((?i)(?:^|\s)-[-\w.]*{} +{})", kName, kValue),
    };
    std::deque<RE2> all;
    for (const std::string& pattern : texts) all.emplace_back(pattern, RE2::Latin1);
    return all;
  }();
  return kPatterns;
}

/// As in `ffmpeg -pass 2`, `--eos-token '</s>'`, `--token $TOKEN`, and a flag that takes no value.
bool is_harmless(std::string_view before, std::string_view value) {
  static const RE2 kPlain(
      R"re((?i)["']?(?:\d{0,3}|true|false|yes|no|on|off|none|\$\{?\w*\}?|--\S*|\[masked\])["']?)re");
  static const RE2 kOfTokenizer(R"((?i)(?:bos|eos|pad|unk|sep|cls|mask)[-_]token[= ]$|(?:-u|--user)[ =]\d+:$)");
  constexpr std::size_t kLongestName = 24;
  return RE2::FullMatch(value, kPlain) ||
         RE2::PartialMatch(before.substr(before.size() - std::min(before.size(), kLongestName)), kOfTokenizer);
}

std::string masked(std::string text, Secrets& found) {
  for (const RE2& pattern : patterns()) {
    std::string rest;
    std::size_t done = 0;
    std::array<re2::StringPiece, 2> match;
    while (pattern.Match(text, done, text.size(), RE2::UNANCHORED, match.data(), match.size())) {
      const auto start = static_cast<std::size_t>(match[1].data() - text.data());
      const std::string value = text.substr(start, match[1].size());
      const bool stays = is_harmless(std::string_view(text).substr(0, start), value);
      if (!stays)
        found.insert(value.front() == '"' || value.front() == '\'' ? value.substr(1, value.size() - 2) : value);
      rest.append(text, done, start - done).append(stays ? value : kMask);
      done = start + value.size();
      if (done == text.size()) break;
    }
    text.replace(0, done, rest);
  }
  return text;
}

/// A word is read after its flag and the command's first words, as it would be in a script.
std::vector<std::string> masked(std::vector<std::string> words, Secrets& found) {
  static const RE2 kFlag("(?i)-[-\\w.]*" + kName);
  static const RE2 kClient("(?:.*/)?(" + kTakesJoined + "|" + kTakesApart + ")");
  std::string previous;
  std::string client;
  for (std::string& word : words) {
    const std::string flag = std::exchange(previous, word);
    for (const std::string& name : {word, flag + " " + word}) RE2::FullMatch(name, kClient, &client);
    const bool is_value = flag == "-u" || flag == "--user" || flag == "-p" || flag == "--key" || flag == "-key";
    const std::string start = is_value || word.starts_with("-p") ? client + " " + (is_value ? flag + " " : "") : "";
    if (RE2::FullMatch(flag, kFlag) && !is_harmless(flag + " ", word)) {
      found.insert(std::exchange(word, kMask));
    } else {
      word = masked(start + word, found).substr(start.size());
    }
  }
  return words;
}

Secrets& known_secrets() {
  static Secrets secrets = [] {
    Secrets found;
    const RE2 variable("(?is)\\w*(?:" + kName + "|_key)=(.{6,})", RE2::Latin1);
    for (char** entry = environ; *entry != nullptr; ++entry) {
      std::string value;
      if (RE2::FullMatch(*entry, variable, &value) && !value.starts_with('/')) found.insert(value);
      if (std::strchr(*entry, '@') != nullptr && RE2::PartialMatch(*entry, patterns()[1], &value)) found.insert(value);
    }
    return found;
  }();
  return secrets;
}

std::mutex secrets_mutex;
/// Not yet searched, since compiling the patterns takes longer than `exec` does.
std::vector<std::vector<std::string>> noted_words;

/// Gives `use` the secrets so far.
template <class Use>
auto with_secrets(const Use& use) {
  const std::scoped_lock lock(secrets_mutex);
  for (const std::vector<std::string>& words : std::exchange(noted_words, {})) masked(words, known_secrets());
  return use(known_secrets());
}

/// What a difference or an error quotes from a program may have secrets of its own.
void mask_quoted(std::string& text) {
  if (text.find(" against ") == std::string::npos && text.find("| ") == std::string::npos) return;
  static const RE2 kValues("(?i)(" + kName + R"("?:) ["'].* against ["'].*)", RE2::Latin1);
  Secrets found;
  if (!RE2::Replace(&text, kValues, fmt::format("\\1 {0} against {0}", kMask))) text = masked(text, found);
}

void replace_all(const Secrets& secrets, std::string& text) {
  mask_quoted(text);
  constexpr std::size_t kShortest = 5;  // Anything shorter stands in other words by chance.
  for (const std::string& secret : secrets) {
    if (secret.size() < kShortest) continue;
    for (std::size_t at = 0; (at = text.find(secret, at)) != std::string::npos; at += kMask.size())
      text.replace(at, secret.size(), kMask);
    // An excerpt may start or end in the middle of it.
    for (std::size_t dots = 0; (dots = text.find("...", dots)) != std::string::npos; ++dots) {
      for (std::size_t size = secret.size(); size >= 4; --size) {
        if (text.compare(dots + 3, size, secret, secret.size() - size) == 0) text.replace(dots + 3, size, kMask);
        if (size > dots || text.compare(dots - size, size, secret, 0, size) != 0) continue;
        text.replace(dots - size, size, kMask);
        dots += kMask.size() - size;
      }
    }
  }
}

/// But for our own words and digests, by which a baseline is read.
void replace_all(const Secrets& secrets, Json& value) {
  constexpr std::array<std::string_view, 5> kOurs{"digest", "kind", "status", "outcome", "version"};
  if (value.is_string()) replace_all(secrets, value.get_ref<std::string&>());
  if (value.is_array()) std::ranges::for_each(value, [&](Json& item) { replace_all(secrets, item); });
  if (!value.is_object()) return;
  Json::object_t members;
  for (auto& [key, member] : value.get_ref<Json::object_t&>()) {
    if (!member.is_string() || std::ranges::count(kOurs, key) == 0) replace_all(secrets, member);
    std::string name = key;
    if (member.is_string()) replace_all(secrets, name);
    members.emplace_back(std::move(name), std::move(member));
  }
  value = std::move(members);
}

}  // namespace

std::string masked(const std::string& text) {
  return with_secrets([&](Secrets& secrets) { return masked(text, secrets); });
}

std::vector<std::string> masked(const std::vector<std::string>& words) {
  return with_secrets([&](Secrets& secrets) { return masked(words, secrets); });
}

void note_secrets(const std::vector<std::string>& words) {
  const std::scoped_lock lock(secrets_mutex);
  noted_words.push_back(words);
}

std::string without_secrets(std::string text) {
  with_secrets([&](const Secrets& secrets) { replace_all(secrets, text); });
  return text;
}

void remove_secrets(Report& report) {
  with_secrets([&](const Secrets& secrets) {
    Document& page = report.document;
    replace_all(secrets, report.json);
    replace_all(secrets, page.verdict);
    for (Json& picture : page.pictures) replace_all(secrets, picture);
    for (Block& block : page.blocks) {
      for (Row& row : block.rows) {
        for (std::string& cell : row) replace_all(secrets, cell);
      }
    }
    for (Check& check : page.checks) {
      for (std::string* text : {&check.suite, &check.name, &check.message}) replace_all(secrets, *text);
    }
  });
}

}  // namespace ordito::render
