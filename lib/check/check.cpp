// Starts each job in a process of its own, so that one that crashes takes no other with it.
#include "check/check.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstring>
#include <list>
#include <sstream>
#include <thread>

#include "base/digest.hpp"
#include "base/text.hpp"
#include "outputs/leftovers.hpp"
#include "process/child.hpp"
#include "process/interrupt.hpp"
#include "render/writers.hpp"

namespace ordito::check {
namespace {

using Clock = std::chrono::steady_clock;

/// Says whose message it is. Only the first process draws the progress.
class JobConsole final : public Console {
 public:
  JobConsole(const std::string& name, Console& console) : lead_(name + ": "), console_(console) {}

  void note(const std::string& message) override { console_.note(lead_ + message); }
  void warn(const std::string& message) override { console_.warn(lead_ + message); }
  void error(const std::string& message) override { console_.error(lead_ + message); }
  void progress(const std::string& /*label*/, double /*done*/) override {}

 private:
  std::string lead_;
  Console& console_;
};

JobResult result_of(const std::string& name, Outcome outcome) {
  std::ostringstream json;
  render::write_json(outcome.report, json);
  return {name, outcome.report.document.status, outcome.updated,
          0,    parse_json(json.str()),         std::move(outcome.report.document)};
}

JobResult not_checked(const std::string& name, const std::string& error, Console& console) {
  console.error(name + ": " + error);
  render::Document page;
  page.verdict = printable(error);
  return result_of(name, {{"check", Status::error, {{"error", error}}, page}});
}

[[noreturn]] void work_and_exit(const Job& job, const fs::path& project, const fs::path& answer,
                                Console& console) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  process::InterruptScope::leave_after_fork();
  JobResult result;
  try {
    dup2(Descriptor(open("/dev/null", O_RDONLY)).number(), STDIN_FILENO);
    fs::current_path(project);
    setenv("PWD", project.c_str(), 1);
    JobConsole own(job.name, console);
    result = result_of(job.name, job.work(own));
  } catch (const process::Interrupted&) {
    std::_Exit(1);
  } catch (const std::exception& error) {
    result = not_checked(job.name, error.what(), console);
  }
  write_file(answer, json_text(json_of(std::move(result))));
  std::exit(0);
}

class Scheduler {
 public:
  Scheduler(const std::vector<Job>& jobs, const Options& options, Console& console)
      : jobs_(jobs), options_(options), console_(console), results_(jobs.size()) {
    for (std::size_t i = 0; i < jobs.size(); ++i) waiting_.push_back({i, jobs[i].needs_folder});
  }

  std::vector<JobResult> run() {
    std::signal(SIGCHLD, SIG_DFL);  // If our parent ignored it, the exit status would be lost.
    const process::InterruptScope interrupts;
    while (!process::is_interrupted() && waiting_.size() + running_.size() > 0) {
      std::erase_if(waiting_, [&](const Turn& turn) { return try_start(turn); });
      std::vector<std::string> names;
      for (const Turn& turn : running_) names.push_back(jobs_[turn.job].name);
      console_.progress(joined(names, ", "), static_cast<double>(ended_) / static_cast<double>(jobs_.size()));
      if (std::erase_if(running_, [&](const Turn& turn) { return try_end(turn); }) == 0)
        std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
    // They put the users' files back before they end.
    for (const Turn& turn : running_) kill(turn.process, SIGTERM);
    for (const Turn& turn : running_) waitpid(turn.process, nullptr, 0);
    process::check_interrupt();
    return std::move(results_);
  }

 private:
  struct Turn {
    std::size_t job;
    bool needs_folder;
    pid_t process = 0;
    Clock::time_point start = {};
    bool had_company = false;
    std::shared_ptr<outputs::Leftovers> suspects = {};  ///< In a second turn, the files that spoilt the first.
  };

  [[nodiscard]] fs::path answer_of(const Turn& turn) const { return answers_.path() / std::to_string(turn.job); }

  [[nodiscard]] std::shared_ptr<outputs::Leftovers> suspects_of(std::size_t job) const {
    std::map<fs::path, outputs::Stamp> files;
    for (const Json& name : results_[job].report.at("/left_out/reused"_json_pointer)) {
      const fs::path path = jobs_[job].folder / name.get<std::string>();
      if (const auto stamp = outputs::stamp_of(path)) files.emplace(path, *stamp);
    }
    return std::make_shared<outputs::Leftovers>(files);
  }

  bool try_start(Turn turn) {
    const auto is_near = [&](const Turn& other) {
      const fs::path& a = jobs_[turn.job].folder;
      const fs::path& b = jobs_[other.job].folder;
      return is_within(a, b) || is_within(b, a);
    };
    const auto is_in_way = [&](const Turn& other) {
      return (turn.needs_folder || other.needs_folder) && is_near(other);
    };
    if (running_.size() == options_.parallel || std::ranges::any_of(running_, is_in_way)) return false;
    for (Turn& other : running_) {
      if (is_near(other)) other.had_company = turn.had_company = true;
    }
    if (!results_[turn.job].name.empty()) turn.suspects = suspects_of(turn.job);
    turn.start = Clock::now();
    turn.process = fork();
    if (turn.process < 0) fail("cannot make a process for the job {}: {}", jobs_[turn.job].name, std::strerror(errno));
    if (turn.process == 0) work_and_exit(jobs_[turn.job], options_.file.parent_path(), answer_of(turn), console_);
    running_.push_back(turn);
    return true;
  }

  bool try_end(const Turn& turn) {
    int status = 0;
    if (waitpid(turn.process, &status, WNOHANG) == 0 || process::is_interrupted()) return false;
    const std::string& name = jobs_[turn.job].name;
    JobResult& result = results_[turn.job];
    // If it reads them while it is alone, they were its own, and have now passed for input.
    if (!turn.suspects || turn.suspects->used().empty())
      result = status == 0 ? from_json<JobResult>(parse_json(Bytes(answer_of(turn)).view()))
                           : not_checked(name,
                                         WIFSIGNALED(status)
                                             ? fmt::format("its process was killed by signal {}", WTERMSIG(status))
                                             : "its process was stopped",
                                         console_);
    result.seconds = std::chrono::duration<double>(Clock::now() - turn.start).count();
    // What seemed to be left over from its first run may have been another job's.
    if (turn.had_company && result.status == Status::error && result.report.contains("/left_out/reused"_json_pointer)) {
      console_.note(name + ": it is run again, with the folder to itself");
      waiting_.push_back({turn.job, true});
    } else {
      console_.note(fmt::format("{} of {}: {}: {}", ++ended_, jobs_.size(), name,
                                lower_case(render::verdict_word(result.status))));
    }
    return true;
  }

  const std::vector<Job>& jobs_;
  const Options& options_;
  Console& console_;
  TemporaryFolder answers_;
  std::list<Turn> waiting_;
  std::list<Turn> running_;
  std::vector<JobResult> results_;
  std::size_t ended_ = 0;
};

/// Empty outside a repository.
std::string commit_of(const fs::path& folder) {
  const TemporaryFolder streams;
  const process::Launch git{{"sh", "-c", "git rev-parse HEAD"}, folder, streams.path() / "out", streams.path() / "err"};
  return process::run_child(git).exit_code == 0 ? std::string(Bytes(git.standard_output).view()) : "";
}

uid_t owner_of(const fs::path& path) {
  struct stat status {};
  stat(path.c_str(), &status);
  return status.st_uid;
}

}  // namespace

fs::path find_file() {
  for (fs::path folder = fs::current_path();; folder = folder.parent_path()) {
    if (fs::path file = folder / "ordito.yaml"; is_present(file)) {
      // Anyone may leave one in a shared folder above.
      if (owner_of(file) != geteuid() && owner_of(file) != owner_of("."))
        fail("{} is another user's; name it with --file if you trust its commands", file.string());
      return file;
    }
    if (!folder.has_relative_path())
      fail("there is no ordito.yaml in this folder or above it; 'ordito check --help' shows one");
  }
}

Result perform(std::vector<Job> jobs, const Options& options, Console& console) {
  Result result{options.update, {}, {}};
  if (const std::optional<Share> share = options.shard) {
    std::string plan = file_digest(options.file) + commit_of(options.file.parent_path()) + render::this_version();
    for (const Job& job : jobs) plan += "/" + job.name;
    result.shard = {*share, jobs.size(), digest(plan)};
    std::vector<Job> own;
    for (std::size_t i = share->index - 1; i < jobs.size(); i += share->count) own.push_back(jobs[i]);
    jobs = std::move(own);
  }
  result.jobs = Scheduler(jobs, options, console).run();
  return result;
}

}  // namespace ordito::check
