#include <ostream>

#include "render/document.hpp"
#include "render/writers.hpp"

namespace ordito::render {

void write_junit(const Report& report, std::ostream& out) {
  const Document& document = report.document;
  const auto count = [&](std::optional<Status> status) {
    return std::count_if(document.checks.begin(), document.checks.end(),
                         [&](const Check& check) { return check.status == status; });
  };
  const std::string totals =
      fmt::format(R"(name="{}" tests="{}" failures="{}" errors="{}")", escaped_markup(document.title),
                  document.checks.size(), count(Status::failed), count(Status::error));
  out << R"(<?xml version="1.0" encoding="UTF-8"?>)"
      << fmt::format("\n<testsuites {0}>\n  <testsuite {0} skipped=\"{1}\">\n", totals, count(std::nullopt));
  for (const Check& check : document.checks) {
    out << fmt::format(R"(    <testcase classname="ordito.{}" name="{}")", escaped_markup(check.suite),
                       escaped_markup(check.name));
    if (check.status == Status::passed) {
      out << "/>\n";
      continue;
    }
    const char* element = !check.status ? "skipped" : check.status == Status::failed ? "failure" : "error";
    out << fmt::format(">\n      <{0} message=\"{1}\">{1}</{0}>\n    </testcase>\n", element,
                       escaped_markup(check.message));
  }
  out << "  </testsuite>\n</testsuites>\n";
}

}  // namespace ordito::render
