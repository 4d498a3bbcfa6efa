// Which adds may wait for the end of their kernel. The cases follow the PTX manual's chapter on memory consistency.
#include "ptx/analysis.hpp"

#include <doctest/doctest.h>

#include <algorithm>

namespace ordito::ptx {
namespace {

constexpr std::string_view kStart = R"(
.version 8.5
.target sm_90
.address_size 64
.shared .b8 sums[64];
.shared .b8 others[64];
.extern .func elsewhere();
.extern .func cudaLaunchDeviceV2();
.func peek() { ld.global.f32 %x, [%a]; ret; }
.func count() { add.u32 %r, %r, 1; ret; }
.func adder() { red.global.add.f32 [%a], %x; ret; }
.visible .entry k(.param .u64 first, .param .u64 second) {
)";

/// ADD in the body stands for an ordinary add.
Analysis analysed(std::string body) {
  for (std::size_t at = 0; (at = body.find("ADD")) != std::string::npos;)
    body.replace(at, 3, "red.global.add.f32 [%a], %x");
  const Module module(std::string(kStart) + body + "}");
  return analyse(module, read_function(*module.find("k")));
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
           {"$try: sub.f32 %y, %old, %x; atom.cas.b32 %old, [%a], %old, %y; @%p bra $try;", "compare-and-swap"},
       }) {
    const Analysis analysis = analysed(each.first);
    const auto names = [&](const std::string& note) { return note.find(each.second) != std::string::npos; };
    CHECK_MESSAGE((analysis.roles.empty() && std::ranges::any_of(analysis.notes, names)), std::string(each.first));
  }
}

TEST_CASE("the scope of XLA's scatters means nothing") {
  const Module module(std::string(kStart) + "red.sys.global.add.f32 [%a], %x; }");
  Function kernel = read_function(*module.find("k"));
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

TEST_CASE("a sum in shared memory is rounded where its own variable is used") {
  CHECK(
      roles_of("red.shared.add.f32 [sums], %x; bar.sync 0; ld.shared.f32 %x, [others]; ld.shared.f32 %x, [sums+4];") ==
      "+m.w");
}

TEST_CASE("integer atomics and kernels without any need no note") {
  for (const char* body : {"atom.global.add.u32 %r, [%a], 1; st.global.u32 [%b], %r;", "frobnicate %x;"})
    CHECK((analysed(body).roles.empty() && analysed(body).notes.empty()));
}

}  // namespace
}  // namespace ordito::ptx
