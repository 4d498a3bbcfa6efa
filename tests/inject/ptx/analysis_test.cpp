// Which adds may wait for the end of their kernel. The cases follow the PTX manual's chapter on memory consistency.
#include "ptx/analysis.hpp"

#include <doctest/doctest.h>

#include <algorithm>

#include "ptx/passes/group_adds.hpp"
#include "ptx/passes/passes.hpp"

namespace ordito::ptx {
namespace {

constexpr std::string_view kStart = R"(
.version 8.5
.target sm_90
.address_size 64
.shared .b8 sums[64];
.shared .b8 others[64];
.shared .align 16 .v2 .f32 table[3][5];
.extern .shared .b8 dynamic[];
.extern .func elsewhere();
.extern .func cudaLaunchDeviceV2();
.func peek() { ld.global.f32 %x, [%a]; ret; }
.func count() { add.u32 %r, %r, 1; ret; }
.func countLaunches() { add.u32 %r, %r, 1; ret; }
.func adder() { red.global.add.f32 [%a], %x; ret; }
.visible .entry k(.param .u64 first, .param .u64 second) {
)";

/// ADD in the body stands for an ordinary add.
Analysis analysed(std::string body, int shared_room = 0) {
  for (std::size_t at = 0; (at = body.find("ADD")) != std::string::npos;)
    body.replace(at, 3, "red.global.add.f32 [%a], %x");
  const Module module(std::string(kStart) + body + "}");
  const TwinOptions options;
  Draft draft{module, options, read_function(module, *module.find("k"))};
  add_in_place_of_swaps(draft);
  return analyse(module, draft.kernel, false, false, shared_room);
}

/// A letter for each statement: + is put off, w is watched, m meets other threads.
std::string roles_of(const std::string& body) {
  std::string letters;
  for (const Role role : analysed(body).roles) letters += ".+wm"[static_cast<int>(role)];
  return letters;
}

TEST_CASE("an add that something could observe stays, and is named") {
  for (const auto& each : std::initializer_list<std::pair<const char*, const char*>>{
           {"atom.global.add.f32 %y, [%a], %x; st.global.f32 [%b], %y;", "the value that it returns"},
           {"red.sys.global.add.f32 [%a], %x;", "system scope"},
           {"red.shared::cluster.add.f32 [%a], %x;", "cluster"},
           {"ADD; membar.gl;", "a fence follows"},
           {"ADD; st.release.gpu.global.u32 [%b], 1;", "a fence follows"},
           {"$again: fence.acq_rel.gpu; ADD; @%p bra $again;", "a fence follows"},
           {"ADD; $spin: ld.volatile.global.u32 %r, [%b]; setp.eq.u32 %p, %r, 0; @%p bra $spin;", "may wait"},
           {"ADD; call peek;", "not inlined"},
           {"call adder;", "not inlined"},
           {"ADD; call elsewhere;", "cannot be seen"},
           {"ADD; call cudaLaunchDeviceV2;", "launches kernels"},
           {"ADD; frobnicate %x;", "'frobnicate'"},
           {"cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f16.noftz [%a], [%b], 64;", "'cp.reduce'"},
           {"multimem.red.add.f32 [%a], %x;", "'multimem.red'"},
           {"ADD; fence.proxy.alias; ld.global.f32 %x, [%b];", "a fence follows"},
           {"mov.u32 %z, 0; $spin: atom.add.u32 %r, [%b], %z; setp.eq.u32 %p, %r, 0; @%p bra $spin; ADD;", "may wait"},
           {"$spin: atom.add.f32 %r, [%b], 0f00000000; setp.eq.f32 %p, %r, %y; @%p bra $spin; ADD;", "may wait"},
           {"$spin: ld.global.cg.u32 %r, [%b]; setp.eq.u32 %p, %r, 0; @%p bra $spin; ADD;", "may wait"},
           {"$spin: atom.cas.b32 %r, [%b], %r, %r; setp.lt.u32 %p, %r, 9; @%p bra $spin; ADD;", "may wait"},
           {"@%p bra $on; ADD; shfl.sync.idx.b32 %x, %x, 0, 31, -1; ADD; $on: st.shared.f32 [sums], %x;"
            "ld.shared.f32 %x, [sums+4];",
            "in step"},
           {"$try: sub.f32 %y, %x, %old; atom.cas.b32 %r, [%a], %old, %y; setp.ne.b32 %p, %r, %old; mov.b32 %old, %r;"
            "@%p bra $try;",
            "compare-and-swap"},
           {"$try: sub.f32 %y, %old, %x; atom.cas.b32 %r, [%a], %old, %y; setp.ne.b32 %p, %r, %old; mov.b32 %old, %r;"
            "@%p bra $try; st.global.f32 [%b], %old;",
            "compare-and-swap"},
           {"$try: sub.f32 %y, %old, %x; atom.cas.b32 %old, [%a], %old, %y; @%p bra $try;", "compare-and-swap"},
       }) {
    const Analysis analysis = analysed(each.first);
    const auto names = [&](const Note& note) { return note.words(false).find(each.second) != std::string::npos; };
    CHECK_MESSAGE((analysis.roles.empty() && std::ranges::any_of(analysis.notes, names)), std::string(each.first));
  }
}

TEST_CASE("the scope of XLA's scatters means nothing") {
  const Module module(std::string(kStart) + "red.sys.global.add.f32 [%a], %x; }");
  Function kernel = read_function(module, *module.find("k"));
  kernel.name = "input_scatter_fusion_3";
  CHECK(analyse(module, kernel).roles == std::vector{Role::add});
}

TEST_CASE("only accesses that may follow an add are watched") {
  CHECK(roles_of("ld.global.f32 %x, [%b]; ADD; st.global.f32 [%b], %x; ret;") == ".+wm");
  CHECK(roles_of("ld.global.f32 %x, [%b]; membar.gl; ADD; call count; ld.shared.f32 %x, [others];") == "..+..");
  CHECK(roles_of("$again: ld.global.f32 %x, [%b]; ADD; @%p bra $again;") == ".w+.");
  CHECK(roles_of("ld.volatile.global.f32 %x, [%b]; ADD;") == "w+");
  // Other threads may read on the far side of the barrier.
  CHECK(roles_of("@%p bra $other; ADD; bar.sync 1; ret; $other: bar.sync 1; ld.global.f32 %x, [%a];").back() == 'w');
}

TEST_CASE("in the first turn of its loops an access is watched only if an add may lie before it") {
  // An access that is early is e, t is a branch to a next turn, and f is followed by one.
  const auto turns_of = [](const std::string& body) {
    const Blocks::Turns turns = analysed("mov.u32 %r, 0;" + body).turns;
    std::string letters;
    for (std::size_t i = 1; i < turns.early.size(); ++i)
      letters += turns.early[i] ? 'e' : turns.jumps_back[i] ? 't' : turns.falls_back[i] ? 'f' : '.';
    return letters;
  };
  const std::string read = "ld.global.f32 %x, [%b];";
  CHECK(turns_of("$a: " + read + "ADD;" + read + "@%p bra $a;") == ".e..t");
  CHECK(turns_of("$a: " + read + "$b: " + read + "ADD; @%p bra $b; @%q bra $a;") == ".e.e.tt");
  CHECK(turns_of("bra $a; $b: ADD; @%p bra $out; $a: " + read + "bra $b; $out:") == "...f.e..");
  // Lanes that leave a loop at once meet those that have added in it.
  CHECK(turns_of("$a: @%p bra $out; ADD; bra $a; $out: " + read) == "...t..");
  CHECK(turns_of("$a: $b: @%p bra $out; ADD; bra $b; $out: " + read + "@%q bra $a;") == "....t..t");
  CHECK(turns_of("ADD; $a: " + read + "ADD; @%p bra $a;") == "....t");
  // Others may be in a later turn.
  CHECK(turns_of("$a: bar.sync 0;" + read + "ADD; @%p bra $a;") == "....t");
  CHECK(turns_of("$a: ld.volatile.global.f32 %x, [%b]; ADD; @%p bra $a;") == "...t");
  CHECK(turns_of("@%q bra $b; $a: " + read + "$b: ADD; @%p bra $a;") == "......");
}

TEST_CASE("neighbouring accesses are watched as one, and no byte between others is") {
  const auto watches_of = [](const std::string& accesses) {
    const std::string body = "red.global.add.f32 [%a], %x;" + accesses;
    const Module module(std::string(kStart) + body + "}");
    std::string text;
    for (const Watch& watch : group_accesses(read_function(module, *module.find("k")), analysed(body))) {
      if (watch.end != watch.begin) text += std::to_string(watch.begin) + ":" + std::to_string(watch.end) + " ";
    }
    return text;
  };
  const std::string first = "ld.global.f32 %x, [%b+4];";
  const std::string next = "ld.global.f32 %y, [%b+8];";
  CHECK(watches_of(first + "add.s64 %c, %b, 8; ld.global.v2.f32 {%y, %z}, [%c]; ld.global.f32 %w, [%b];") == "-4:12 ");
  CHECK(watches_of(first + "ld.global.f32 %y, [%b+12];") == "0:4 0:4 ");
  for (const char* between : {"red.global.add.f32 [%a], %x;", "bar.sync 0;", "$on:", "mov.u64 %b, %c;", "@%p "})
    CHECK_MESSAGE(watches_of(first + between + next) == "0:4 0:4 ", std::string(between));
}

TEST_CASE("loads are tried together only as far as they can be made again") {
  const auto trial_of = [](const std::string& rest) {
    const std::string body = "red.global.add.f32 [%a], %x; ld.global.u32 %r, [%b];" + rest;
    const Module module(std::string(kStart) + body + "}");
    const Function kernel = read_function(module, *module.find("k"));
    const Analysis analysis = analysed(body);
    Emitter emitter;
    return trial_from(1, kernel, analysis, code_for(kernel.body, analysis.steps, emitter));
  };
  const std::string next = "ld.global.f32 %y, [%c];";
  const Trial gather =
      trial_of("mad.wide.u32 %d, %r, 4, %c;" + next + "ld.global.nc.f32 %z, [%d];" + next + "add.f32 %y, %y, %z;");
  CHECK((gather.last == 5 && gather.dependent == std::set<std::size_t>{4}));
  for (const char* between :
       {"add.s64 %b, %b, 4;", "add.f32 %z, %z, %x;", "st.global.f32 [%d], %x;", "st.local.f32 [%d], %x;",
        "@%p mov.f32 %z, %x;", "ld.shared.f32 %z, [%r];", "ld.volatile.global.f32 %z, [%d];", "trap;", "$on:"})
    CHECK_MESSAGE(trial_of(between + next).last == 1, std::string(between));
}

TEST_CASE("sums stay in shared memory if each use of their variable is known, plain and of whole words") {
  const auto is_wide = [](const std::string& more, int room = 1024) {
    return !analysed("red.shared.add.f32 [sums], %x; bar.sync 0;" + more, room).wide_variables.empty();
  };
  CHECK(is_wide("ld.shared.v2.f32 {%x, %y}, [sums+8]; st.shared.u64 [sums], %b; ld.shared.u8 %r, [others];"));
  CHECK(!is_wide("", 63));
  for (const char* more : {"ld.shared.u8 %r, [sums];", "st.volatile.shared.f32 [sums], %x;",
                           "atom.shared.exch.b32 %r, [sums], 0;", "red.shared.add.f64 [sums+8], %d;",
                           "red.shared.add.f32 [dynamic], %x;", "ld.local.u32 %r, [%b]; ld.shared.f32 %x, [%r];",
                           "mov.u32 %o, others; mov.u32 %r, sums; selp.b32 %s, %o, %r, %p; ld.shared.f32 %x, [%s];"})
    CHECK_MESSAGE(!is_wide(more), std::string(more));
  const Layout layout = analysed("red.shared.add.f32 [table], %x;", 1024).wide_variables.at("table");
  CHECK((layout.bytes == 120 && layout.alignment == 16));
}

TEST_CASE("a thread learns of another's add wherever it meets it, or listens") {
  // Barriers pair up across branches, and all meet again later.
  CHECK(roles_of("@%p bra $b; ADD; bar.sync 0; bra $c; $b: bar.sync 0; ld.global.f32 %x, [%a]; $c: bar.sync 0;")[6] ==
        'w');
  CHECK(roles_of(
            "@%p bra $b; ADD; st.release.cta.shared.u32 [others], 1; ret; $b: ld.acquire.cta.shared.u32 %r, [others];"
            "setp.eq.u32 %p, %r, 0; @%p bra $b; ld.global.f32 %x, [%a];")
            .back() == 'w');
  CHECK(roles_of("@%p bra $b; ADD; ret; $b: bar.sync 0; ld.global.f32 %x, [%a];").back() == 'w');
  CHECK(roles_of("bar.sync 0; ld.global.f32 %x, [%b]; ADD;") == "..+");
}

TEST_CASE("work from a counter, a swap that is tried again and a name with Launch in it are no obstacles") {
  for (const char* body :
       {"mov.u32 %n, 1; $next: atom.add.u32 %r, [%b], %n; ADD; setp.lt.u32 %p, %r, 99; @%p bra $next;",
        "$try: max.u32 %y, %old, 5; atom.cas.b32 %r, [%b], %old, %y; setp.ne.b32 %p, %r, %old; mov.b32 %old, %r;"
        "@%p bra $try; ADD;",
        "ADD; call countLaunches;"})
    CHECK_MESSAGE((!analysed(body).roles.empty() && analysed(body).notes.empty()), std::string(body));
}

TEST_CASE("a loop that only adds by compare-and-swap is an add, whose word is not read") {
  for (const std::string sum : {"sub.f32 %y, %old, %x", "add.f32 %y, %x, %old", "fma.rn.f32 %y, %x, %z, %old"}) {
    std::string roles = roles_of("ld.volatile.global.b32 %old, [%a]; $try: " + sum +
                                 "; atom.global.cas.b32 %r, [%a], %old, %y;"
                                 "setp.ne.b32 %p, %r, %old; mov.b32 %old, %r; @%p bra $try;");
    std::erase(roles, '.');
    CHECK(roles == "+");
  }
}

TEST_CASE("only a swap that is tried again on the same word is a lock") {
  const auto notes_of = [](const std::string& probing) {
    return analysed("$try: " + probing +
                    "atom.cas.b32 %r, [%b], 0, %id; setp.ne.u32 %p, %r, 0; @%p bra $try;"
                    "ld.f32 %y, [%a]; add.f32 %y, %y, %x; st.f32 [%a], %y;")
        .notes.size();
  };
  CHECK((notes_of("") == 1 && notes_of("add.u64 %b, %b, 4;") == 0));
}

TEST_CASE("lanes that part around a write wait for each other where their paths meet, if its order could matter") {
  const auto ends_of = [](const std::string& body) {
    std::vector<std::size_t> ends;
    for (const Stretch& stretch : analysed(body).steps.joins) ends.push_back(stretch.end.value_or(0));
    return ends;
  };
  using Ends = std::vector<std::size_t>;
  const std::string read = "ld.global.f32 %x, [%b];";
  CHECK(ends_of("@%p bra $on; ADD; $on: " + read) == Ends{2});
  CHECK(ends_of("mov.u32 %r, 0; $again: ADD; @%p bra $again; " + read + "ret;").size() == 1);
  CHECK(ends_of("@%p bra $on; @%q bra $end; ADD; $on: " + read + "$end: ret;") == Ends{3});
  // The lanes outside may be what those inside wait for.
  CHECK(ends_of("@%p bra $on; bar.warp.sync -1; ADD; $on: " + read).empty());
  for (const char* body : {"@%p bra $on; ADD; $on: ADD;", "ld.global.f32 %x, [%b]; ADD; bar.sync 0; ld.f32 %x, [%a];",
                           "$again: ld.global.nc.f32 %x, [%b]; ADD; @%p bra $again;"})
    CHECK_MESSAGE(analysed(body).steps.empty(), std::string(body));
  // The branch to $b has nothing of its own to wait for, but the others' join lies on one side of it.
  const Steps crossing =
      analysed("mov.u32 %r, 0; $a: @%p bra $b; @%q bra $out; @%s bra $c; ADD; bra $c; $b: @%t bra $d; $c: " + read +
               "$d: @%u bra $a; $out: " + read)
          .steps;
  CHECK(crossing.narrows[8]);
  CHECK(analysed("ADD; activemask.b32 %r;").steps.takes_lanes == Marks{false, true});
}

TEST_CASE("a shared address that may come from anywhere may have a sum") {
  const std::string add = "red.shared.add.f32 [sums], %x; bar.sync 0; mov.u32 %o, others; ld.local.u32 %r, [%b];";
  CHECK(roles_of(add + "selp.b32 %s, %o, %r, %p; ld.shared.f32 %x, [%s];").back() == 'w');
  CHECK(roles_of(add + "add.u32 %s, %o, %r; ld.shared.f32 %x, [%s];").back() == '.');
}

TEST_CASE("a sum in shared memory is rounded where its own variable is used") {
  CHECK(
      roles_of("red.shared.add.f32 [sums], %x; bar.sync 0; ld.shared.f32 %x, [others]; ld.shared.f32 %x, [sums+4];") ==
      "+m.w");
}

TEST_CASE("a pass can follow itself, since each has names of its own") {
  const Module module(std::string(kStart) + ".reg .f32 %o_f; red.global.add.f32 [%a], %o_f; }");
  const TwinOptions options{.purpose = Purpose::noting};
  Draft draft{module, options, read_function(module, *module.find("k"))};
  for (int k = 0; k < 2; ++k) note_roundings(draft);
  std::multiset<std::string> declared;
  for (const Statement& s : draft.kernel.body) {
    if (s.text.starts_with(".reg")) std::ranges::move(names_in(s.text), std::inserter(declared, declared.end()));
  }
  CHECK((declared.size() > 20 && std::set(declared.begin(), declared.end()).size() == declared.size()));
}

TEST_CASE("integer atomics and kernels without any need no note") {
  for (const char* body : {"atom.global.add.u32 %r, [%a], 1; st.global.u32 [%b], %r;", "frobnicate %x;"})
    CHECK((analysed(body).roles.empty() && analysed(body).notes.empty()));
}

}  // namespace
}  // namespace ordito::ptx
