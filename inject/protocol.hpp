// All that ordito and the code which it loads into a program agree on. python/ spells the few names that it needs.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <span>
#include <string_view>

namespace ordito::protocol {

// The preloaded library. With none of these it changes nothing.
constexpr const char* kLibrary = "libordito_presets.so";
constexpr const char* kCpus = "ORDITO_CPUS";               ///< How many the program is shown.
constexpr const char* kClockAt = "ORDITO_CLOCK_AT";        ///< Where the clock stands, in seconds since 1970.
constexpr const char* kClockShift = "ORDITO_CLOCK_SHIFT";  ///< In seconds.
constexpr const char* kRandom = "ORDITO_RANDOM";           ///< The seed of the random source, in hexadecimal.
constexpr const char* kName = "ORDITO_NAME";               ///< This process's name, in 16 hexadecimal digits.
constexpr const char* kJob = "ORDITO_JOB";                 ///< PROCESS:DESCRIPTOR:STAMP of the `Job`, in decimal.
constexpr const char* kTally = "ORDITO_TALLY";             ///< A file that gets a line for each event.
constexpr const char* kListing = "ORDITO_LISTING";         ///< 1 sorts folders, 2 reverses them, and more shuffle.
constexpr const char* kTemporaryNames = "ORDITO_TEMPORARY_NAMES";
constexpr const char* kClockTicks = "ORDITO_CLOCK_TICKS";  ///< The stopped clock moves a little at each read.
constexpr const char* kProcessIds = "ORDITO_PROCESS_IDS";

// Conditions that wait for a chosen program.
constexpr const char* kOnly = "ORDITO_ONLY";  ///< A POSIX extended regular expression.
constexpr const char* kOnlyFixesAddresses = "ORDITO_ONLY_ADDRESSES";
constexpr std::string_view kThen = "ORDITO_THEN_";  ///< Before a variable's name: what that program gets,
constexpr std::string_view kWas = "ORDITO_WAS_";    ///< and what the command had.

/// What ordito gives the command, which takes it as the name 0.
constexpr const char* kFirstName = "----------------";

/// A line of the tally is one of these, a space, and a process id or a program's name without its folder.
namespace event {
constexpr const char* kProcess = "process";
constexpr const char* kThread = "thread";
constexpr const char* kTorch = "torch";
constexpr const char* kStart = "start";           ///< The program is about to be started,
constexpr const char* kNoStart = "no-start";      ///< and that failed.
constexpr const char* kBareStart = "bare-start";  ///< The same two, where it is not given our variables.
constexpr const char* kNoBareStart = "no-bare-start";
constexpr const char* kLoaded = "loaded";             ///< It has loaded the library.
constexpr const char* kUnreached = "unreached";       ///< It is known to go past the library.
constexpr const char* kClockRuns = "clock-runs";      ///< It kept reading the stopped clock, which therefore runs.
constexpr const char* kChosen = "chosen";             ///< It matched `kOnly`.
constexpr const char* kListed = "listed";             ///< A process read a folder.
constexpr const char* kListedAlone = "listed-alone";  ///< It did so by a call whose order is not ours to set.
constexpr const char* kTemporaryName = "temporary-name";
}  // namespace event

/// Memory that all the processes of one command share. It is a file without a name, which starts as zeros but for the
/// stamp. They inherit its descriptor, or open the command's own through /proc.
struct Job {
  /// All processes with one command line. Times are in nanoseconds.
  struct ClockReader {
    std::atomic<std::uint64_t> id;
    std::atomic<std::int64_t> shown;    ///< At its last read.
    std::atomic<std::int64_t> sleeps;   ///< The job's, by then.
    std::atomic<std::int64_t> checked;  ///< When its lag was last looked at, by the monotonic clock.
    std::atomic<std::int64_t> shown_when_checked;
    std::atomic<std::int64_t> lags;
  };
  struct Clock {
    std::atomic<std::int64_t> advanced;   ///< How far it is past its start.
    std::atomic<std::int64_t> runs_from;  ///< The monotonic time that its start stands for; 0 while it stands.
    std::atomic<std::int64_t> last_read;  ///< By the monotonic clock.
    std::atomic<std::int64_t> sleeps;     ///< Processes that waited once and ended, as `sleep` does.
    std::atomic<std::int64_t> last_sleep;
    std::array<ClockReader, 4096> readers;
  };
  struct Claim {
    std::atomic<std::uint64_t> name_hash;
    std::atomic<std::uint64_t> count;
  };

  std::uint64_t stamp;
  Clock clock;
  std::array<Claim, std::size_t{1} << 20> claims;
};

// Threads in turns. A list has commas between its words. One names a region if it is the region's id, such as
// libmesh.so+0x1a40, or a part of its library's name, its symbol, its type or its caller.
constexpr const char* kTurnsLibrary = "libordito_turns.so";
/// The regions that take turns; if it is not set, those of `kAllRegions`.
constexpr const char* kRegions = "ORDITO_REGIONS";
constexpr const char* kAllRegions = "all";      ///< Of OpenMP and oneTBB, but no pool of POSIX threads.
constexpr const char* kAlone = "ORDITO_ALONE";  ///< Those whose threads run one at a time, which hides a data race too.
/// A file that gets these lines, with tabs between their words, and each once from a process:
/// - `region`, its id, its kind (`openmp`, `tbb` or `threads`), the path of its file, the address of its function there
/// in
///   hexadecimal, the mangled type of what it runs, and the mangled name of its nearest exported caller. The last two
///   may be `-`.
/// - `shares`, an id: it has taken turns, or has had its work dealt out.
/// - `note`, an id or a file's name, and why it may still vary.
constexpr const char* kRegionLog = "ORDITO_REGION_LOG";

// A trace.
constexpr const char* kTraceFolder = "ORDITO_TRACE_FOLDER";
constexpr const char* kTracePatience = "ORDITO_TRACE_PATIENCE";  ///< In milliseconds.
constexpr const char* kTraceIgnore = "ORDITO_TRACE_IGNORE";      ///< One POSIX extended regular expression.

/// Under it Python's frameworks choose no kernel by timing.
constexpr const char* kFixedChoices = "ORDITO_FIXED_CHOICES";

// Exact adds.
constexpr const char* kAtomicsLibrary = "libordito_atomics.so";
constexpr const char* kAtomics = "ORDITO_ATOMICS";        ///< That library, for a program that was built to load it.
constexpr const char* kAttach = "ordito_atomics_attach";  ///< The function that such a program calls.
/// The function by which a trace asks whether this thread's call is that library's own.
constexpr const char* kIsOwnCall = "ordito_atomics_is_own_call";
constexpr const char* kOrder = "ORDITO_ORDER";  ///< It also gives atomics a fixed order.
constexpr const char* kShadowLimit = "ORDITO_SHADOW_MIB";
/// Words with commas between. A kernel that has one in its symbol may get a twin from PTX for another GPU.
constexpr const char* kBorrowPtx = "ORDITO_BORROW_PTX";

constexpr std::string_view kTwinSuffix = "_ordito_exact";
constexpr const char* kRounder = "ordito_round_sums";
constexpr const char* kShadowStarter = "ordito_start_shadow";
constexpr unsigned kRounderBlocks = 256;
constexpr unsigned kRounderThreads = 512;

/// How much a kernel's own adds have rounded away, by the address of each word over its size. Words that lie far apart
/// share an entry.
using Ledger = std::array<double, std::size_t{1} << 22>;

/// The launch of a kernel of ours that serves a twin.
struct Helper {
  void* function;
  unsigned blocks;
  unsigned threads;
  /// The last is a number by which the host learns that it has ended. Only a launch on a stream has one; else it is 0.
  std::array<std::uint64_t, 4> arguments;
  bool starts_early;  ///< It waits for the kernel before it by itself, so its launch need not.
};

/// What is launched around a twin, in order.
struct Company {
  void* original;  ///< The kernel that they stand for.
  std::span<const Helper> before;
  std::span<const Helper> after;
};

/// A twin's last argument.
struct TwinArgument {
  std::uint64_t shadow;
  std::uint64_t site;      ///< Its upper half is 0.
  const Company* company;  ///< For a trace. It lasts for the driver's call that is given the twin.

  // For one that runs in rounds.
  std::uint64_t work = 0;
  std::uint64_t finished = 0;  ///< Gets `number` as it ends, if it has no helper to do that and the number is not 0.
  std::uint64_t number = 0;
  std::array<std::uint32_t, 3> blocks = {};  ///< Of the program's launch. They are 0 for any other twin.
  std::uint32_t unused = 0;
};

}  // namespace ordito::protocol
