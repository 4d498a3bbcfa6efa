#include "run/why/pairing.hpp"

#include <algorithm>
#include <deque>

#include "base/text.hpp"

namespace ordito::run {
namespace {

using process::Record;

/// Runs of letters, digits and underscores, and each byte between them.
std::vector<std::string_view> tokens_of(std::string_view text) {
  const auto is_letter = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  std::vector<std::string_view> tokens;
  for (; !text.empty(); text.remove_prefix(tokens.back().size()))
    tokens.push_back(
        text.substr(0, std::max<std::size_t>(1, std::ranges::find_if_not(text, is_letter) - text.begin())));
  return tokens;
}

std::string masked(std::string_view text, const Tokens& tokens) {
  std::string result;
  for (const std::string_view token : tokens_of(text)) result += tokens.contains(token) ? "*" : token;
  return result;
}

void add_tokens(std::string_view text, Tokens& tokens) {
  for (const std::string_view token : tokens_of(text)) tokens.emplace(token);
}

/// Pairs items with equal keys in their order, and gives those that are left over to the next, coarser key.
template <class Key>
void pair_by(std::vector<std::size_t>& first, std::vector<std::size_t>& second, const Key& key,
             std::vector<std::optional<std::size_t>>& partners) {
  std::map<std::string, std::deque<std::size_t>> waiting;
  for (const std::size_t item : second) waiting[key(1, item)].push_back(item);
  std::erase_if(first, [&](std::size_t item) {
    std::deque<std::size_t>& queue = waiting[key(0, item)];
    if (queue.empty()) return false;
    partners[item] = queue.front();
    queue.pop_front();
    return true;
  });
  second.clear();
  for (const auto& [name, queue] : waiting) second.insert(second.end(), queue.begin(), queue.end());
  std::ranges::sort(second);
}

}  // namespace

Pairing::Pairing(const Record& first, const Record& second)
    : steps_(first.steps.size()), products_(first.products.size()) {
  std::array<Tokens, 2> all;
  Tokens in_paths;
  for (const std::size_t side : {0, 1}) {
    const Record& record = side == 0 ? first : second;
    for (const process::Medium& medium : record.media) add_tokens(medium.path, all[side]);
    in_paths.insert(all[side].begin(), all[side].end());
    for (const process::Step& step : record.steps) add_tokens(joined(step.command, " "), all[side]);
  }
  std::ranges::set_symmetric_difference(all[0], all[1], std::inserter(unshared_, unshared_.end()));
  std::ranges::set_intersection(unshared_, in_paths, std::inserter(temporary_, temporary_.end()));
  pair_steps(first, second);
  pair_products(first, second);
}

void Pairing::pair_steps(const Record& first, const Record& second) {
  const std::array records{&first, &second};
  std::array<std::map<std::optional<std::size_t>, std::vector<std::size_t>>, 2> children;
  for (const std::size_t side : {0, 1}) {
    for (std::size_t i = 0; i < records[side]->steps.size(); ++i)
      children[side][records[side]->steps[i].parent].push_back(i);
  }
  const auto line = [&](int side, std::size_t step) { return joined(records[side]->steps[step].command, " "); };
  const auto pattern = [&](int side, std::size_t step) { return masked(line(side, step), unshared_); };
  const auto program = [&](int side, std::size_t step) {
    return masked(records[side]->steps[step].command[0], unshared_);
  };
  // A parent has a lower number than its children.
  for (auto& [parent, own] : children[0]) {
    if (parent && !steps_[*parent]) continue;
    std::vector<std::size_t>& others = children[1][parent ? steps_[*parent] : std::nullopt];
    pair_by(own, others, pattern, steps_);
    pair_by(own, others, program, steps_);
  }
}

void Pairing::pair_products(const Record& first, const Record& second) {
  const std::array records{&first, &second};
  std::array<std::map<std::size_t, std::vector<std::size_t>>, 2> made;
  for (const std::size_t side : {0, 1}) {
    for (std::size_t i = 0; i < records[side]->products.size(); ++i)
      made[side][records[side]->products[i].step].push_back(i);
  }
  const auto path = [&](int side, std::size_t product) {
    return records[side]->media[records[side]->products[product].medium].path;
  };
  for (auto& [step, own] : made[0]) {
    const std::optional<std::size_t> partner = steps_[step];
    if (!partner) continue;
    std::vector<std::size_t>& others = made[1][*partner];
    pair_by(
        own, others, [&](int side, std::size_t product) { return masked(path(side, product), unshared_); }, products_);
    // One run may have renamed it before the step ended.
    pair_by(
        own, others, [&](int side, std::size_t product) { return path(side, product).empty() ? "pipe" : "file"; },
        products_);
  }
}

bool Pairing::alike(std::string_view first, std::string_view second) const {
  return masked(first, temporary_) == masked(second, temporary_);
}

bool Pairing::alike_words(std::string_view first, std::string_view second) const {
  return first.find('/') == std::string_view::npos ? alike(first, second)
                                                   : masked(first, unshared_) == masked(second, unshared_);
}

}  // namespace ordito::run
