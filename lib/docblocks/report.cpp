#include "base/text.hpp"
#include "docblocks/docs.hpp"

namespace ordito::docblocks {

using namespace render;

static void map_json(JsonForm& form, Outcome& block) {
  form("path", block.path);
  form("line", block.line);
  form("arguments", block.arguments);
  form("state", block.state);
  form("reason", block.reason);
  form("difference", block.difference);
}

static Document describe(const Result& result) {
  Document page;
  std::map<State, std::size_t> states;
  for (const Outcome& block : result.blocks) {
    const std::string place = fmt::format("{}:{}", shown(block.path), block.line);
    ++states[block.state];
    page.paragraph(fmt::format("{}: {}: ordito {}{}", place, name_of(block.state), shown(block.arguments),
                               block.reason ? " (" + shown(*block.reason) + ")" : ""));
    const Row difference = shown(block.difference.value_or(Row{}));
    const bool stale = block.state == State::stale;
    if (stale) page.list(difference, Block::Type::code);
    page.checks.push_back(
        block.reason ? Check{"docs", place, std::nullopt, shown(*block.reason)}
                     : Check{"docs", place, stale ? Status::failed : Status::passed, joined(difference, "\n")});
  }
  Row counts;
  for (const auto& [state, count] : states) counts.push_back(fmt::format("{} {}", count, name_of(state)));
  page.verdict = joined(counts, ", ") + ".";
  return page;
}

Report report_of(const Result& result) {
  return {"docs", result.status, {{"blocks", json_of(result.blocks)}}, describe(result)};
}

}  // namespace ordito::docblocks
