// The one report of all the jobs, and its joining from those of shards.
#include "base/text.hpp"
#include "check/check.hpp"

namespace ordito::check {

void map_json(JsonForm& form, JobResult& job) {
  form.required("name", job.name);
  form.status(job.status);
  form.unless_empty("updated", job.updated);
  form.varying("seconds", job.seconds);
  form.varying("report", job.report);
  form("page", job.page);
}

static void map_json(JsonForm& form, Shard& shard) {
  form.required("index", shard.index);
  form.required("count", shard.count);
  form.required("jobs", shard.jobs);
  form.required("plan", shard.plan);
}

static void map_json(JsonForm& form, Result& result) {
  form("update", result.update);
  form("shard", result.shard);
  form.required("jobs", result.jobs);
}

namespace {

using namespace render;

/// The verdict, and what the job's own tests say.
std::string message_of(const Document& page) {
  constexpr std::size_t kMost = 10;
  Row parts{page.verdict};
  for (const Check& check : page.checks) {
    if (check.status > Status::passed && parts.size() <= kMost) parts.push_back(check.name + ": " + check.message);
  }
  return joined(parts, "\n");
}

void describe_fault(const JobResult& job, bool with_pictures, Document& page) {
  page.heading(fmt::format("Job {}: {}", shown(job.name), verdict_word(job.status)));
  const std::size_t first_block = page.blocks.size();
  page.blocks.insert(page.blocks.end(), job.page.blocks.begin(), job.page.blocks.end());
  if (job.page.blocks.empty()) page.paragraph(job.page.verdict);
  for (Json picture : with_pictures ? job.page.pictures : Pictures{}) {
    picture["after"] = first_block + picture.value("after", std::size_t{0});
    page.pictures.push_back(std::move(picture));
  }
}

Document describe(const Result& result) {
  constexpr std::size_t kMostWithPictures = 10;
  Document page;
  std::vector<Row> rows{{"Job", "Result", "Time", "Verdict"}};
  std::map<Status, Row> names;
  Row updated;
  for (const JobResult& job : result.jobs) {
    const char* word = job.status != Status::passed ? verdict_word(job.status) : job.updated ? "updated" : "passed";
    rows.push_back({shown(job.name), word, varying(shown_seconds(job.seconds)), job.page.verdict});
    page.checks.push_back({"check", shown(job.name), job.status, message_of(job.page)});
    names[job.status].push_back(job.name);
    if (job.updated) updated.push_back(job.name);
    page.status = std::max(page.status, job.status);
  }
  page.table(std::move(rows), "llrl");
  for (std::size_t faults = 0; const JobResult& job : result.jobs) {
    if (job.status != Status::passed) describe_fault(job, ++faults <= kMostWithPictures, page);
  }
  page.verdict = fmt::format("{} of {} passed", names[Status::passed].size(), counted(result.jobs.size(), "job"));
  if (result.shard) page.verdict += fmt::format(" in shard {} of {}", result.shard->index, result.shard->count);
  page.verdict += ".";
  if (!names[Status::failed].empty()) page.verdict += " Failed: " + some_of(names[Status::failed]) + ".";
  if (!names[Status::error].empty()) page.verdict += " Not checked: " + some_of(names[Status::error]) + ".";
  if (result.update)
    page.verdict += updated.empty() ? " No baseline was changed." : " Updated: " + some_of(updated) + ".";
  return page;
}

}  // namespace

render::Report report_of(const Result& result) {
  Result written = result;
  for (JobResult& job : written.jobs) {
    if (job.status == Status::passed) job.page.blocks = {}, job.page.pictures = {}, job.page.checks = {};
  }
  Json members = members_of(std::move(written));
  for (Json& job : members["jobs"]) {
    if (!result.shard) job.erase("page");
  }
  Document page = describe(result);
  const Status status = page.status;
  return {"check", status, std::move(members), std::move(page)};
}

Result merge(const std::vector<std::string>& reports) {
  std::map<std::size_t, Result> parts;
  Result whole;
  Shard first;
  for (const std::string& path : reports) {
    at_place(path, [&] {
      SavedReport saved = read_report(path);
      if (saved.command != "check" || !saved.members.contains("shard"))
        fail("it is not the report of a shard of check");
      const auto part = from_json<Result>(std::move(saved.members));
      const Shard shard = part.shard.value_or(Shard{});
      if (parts.empty()) std::tie(first, whole.update) = std::pair(shard, part.update);
      if (shard.plan != first.plan || shard.count != first.count || shard.jobs != first.jobs ||
          part.update != whole.update)
        fail("it and {} are not shards of one check: the commit, ordito.yaml, the arguments or the version differ",
             reports[0]);
      if (shard.index < 1 || shard.index > shard.count ||
          part.jobs.size() != (shard.jobs + shard.count - shard.index) / shard.count)
        fail("it does not have the jobs of shard {} of {}", shard.index, shard.count);
      if (!parts.emplace(shard.index, part).second) fail("shard {} is given twice", shard.index);
    });
  }
  for (std::size_t index = 1; index <= first.count; ++index) {
    if (!parts.contains(index))
      fail("missing {} of {} shards, of which the first is {}", first.count - parts.size(), first.count, index);
  }
  for (std::size_t i = 0; i < first.jobs; ++i) whole.jobs.push_back(parts[i % first.count + 1].jobs[i / first.count]);
  return whole;
}

}  // namespace ordito::check
