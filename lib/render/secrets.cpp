#include "render/secrets.hpp"

#include <re2/re2.h>
#include <unistd.h>

#include <deque>
#include <set>

namespace ordito::render {
namespace {

using Secrets = std::set<std::string>;

/// How the name of a secret ends. The short words count only by themselves, and not in `bypass` or `author`.
const std::string kName =
    R"((?:token|passw(?:or)?d|passphrase|secret|credentials?|(?:api|access|secret|private|license|account)[-_]?key|)"
    R"((?:\b|_)(?:pass|pwd|pat|auth|sig|signature)))";
/// In quotes, or up to what ends a word of a shell or a field of a URL.
const std::string kValue = R"re(("[^"]*"|'[^']*'|[^\s"'&;|()]+))re";

/// The one group of each is the secret.
const std::deque<RE2>& patterns() {
  static const std::deque<RE2> kPatterns = [] {
    std::deque<RE2> all;
    for (const std::string& pattern : {
             "(?is)^[-\\w.]*" + kName + "=(\\S+|[^=]*)$",
             std::string(R"(://[^\s/@:]*:([^\s/]+)@)"),
             std::string(R"(https?://([^\s/@:]{16,})@)"),
             std::string(R"((?i)\b(?:bearer|authorization: *(?:basic|token)) +([^\s"']+))"),
             std::string(R"((?i)(?:^|\s)(?:-u|--user)[ =]["']?[^\s:"']+:([^\s"']+))"),
             std::string(R"((?i)\bcookie: *([^"'\n]+))"),
             std::string(R"((?i)key[= ]([a-z0-9]{20,})\b)"),
             std::string(R"((?i)://\S*[?&]key=([^\s"'&]+))"),
             std::string(
                 R"(\b((?:gh[pousr]_|github_pat_|glpat-|xox[abps]-)[-\w]{20,}|hf_[A-Za-z]{30,}|sk-[-\w]{32,}))"),
             fmt::format(R"((?i){}(?:=|["']?: +|":){})", kName, kValue),
             fmt::format(R"((?i)(?:^|\s)-[-\w.]*{} +{})", kName, kValue),
         })
      all.emplace_back(pattern, RE2::Latin1);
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

std::vector<std::string> masked(std::vector<std::string> words, Secrets& found) {
  static const RE2 kFlag("(?i)-[-\\w.]*" + kName);
  std::string previous;
  for (std::string& word : words) {
    const std::string flag = std::exchange(previous, word);
    if (RE2::FullMatch(flag, kFlag) && !is_harmless(flag + " ", word)) {
      found.insert(std::exchange(word, kMask));
    } else if (flag == "-u" || flag == "--user") {
      word = masked(word.insert(0, "-u "), found).substr(3);
    } else {
      word = masked(word, found);
    }
  }
  return words;
}

void replace_all(const Secrets& secrets, std::string& text) {
  for (const std::string& secret : secrets) {
    for (std::size_t at = 0; (at = text.find(secret, at)) != std::string::npos; at += kMask.size())
      text.replace(at, secret.size(), kMask);
    // An excerpt may end in the middle of it.
    for (std::size_t end = 0; (end = text.find("...", end + 1)) != std::string::npos;) {
      for (std::size_t size = std::min(end, secret.size()); size >= 4; --size) {
        if (text.compare(end - size, size, secret, 0, size) != 0) continue;
        text.replace(end - size, size, kMask);
        end += kMask.size() - size;
        break;
      }
    }
  }
}

/// Only in what quotes the command's output: a name or a digest must stay as it is, for a baseline to be found.
void replace_all(const Secrets& secrets, Json& value) {
  for (const auto& [key, member] : value.items()) {
    const bool quotes = key.ends_with("error") || key.ends_with("first") || key.ends_with("reason");
    if (member.is_structured()) replace_all(secrets, member);
    if (member.is_string() && quotes) replace_all(secrets, member.get_ref<std::string&>());
  }
}

}  // namespace

std::string masked(const std::string& text) {
  Secrets found;
  return masked(text, found);
}

std::vector<std::string> masked(const std::vector<std::string>& words) {
  Secrets found;
  return masked(words, found);
}

void mask_echoes(const std::vector<std::string>& words, Report& report) {
  constexpr std::size_t kShortest = 5;  // Anything shorter stands in other words by chance.
  Secrets secrets;
  masked(words, secrets);
  static const RE2 kVariable("(?is)\\w*(?:" + kName + "|_key)=(.{8,})", RE2::Latin1);
  for (char** entry = environ; *entry != nullptr; ++entry) {
    std::string value;
    if (RE2::FullMatch(*entry, kVariable, &value) && !value.starts_with('/')) secrets.insert(value);
    if (RE2::PartialMatch(*entry, patterns()[1], &value)) secrets.insert(value);
  }
  std::erase_if(secrets, [](const std::string& secret) { return secret.size() < kShortest; });
  if (secrets.empty()) return;
  replace_all(secrets, report.json);
  for (Block& block : report.document.blocks) {
    for (Row& row : block.rows) {
      for (std::string& cell : row) replace_all(secrets, cell);
    }
  }
  for (Check& check : report.document.checks) replace_all(secrets, check.message);
}

}  // namespace ordito::render
