#include "turns/stubs.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <map>
#include <string>

#include "basics.hpp"
#include "turns/team.hpp"

// A hook keeps every register and the flags. It gets the flags, and has room below the red zone.
asm(R"(
.macro ordito_hook name, function
  .text
  .hidden \name
  .globl \name
\name:
  pushfq
  .irp r, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11, rbp
  push %\r
  .endr
  mov %rsp, %rbp
  sub $3072, %rsp
  and $-64, %rsp
  xor %edx, %edx
  .irp at, 512, 520, 528, 536, 544, 552, 560, 568
  mov %rdx, \at(%rsp)
  .endr
  mov $0xe7, %eax
  xsave64 (%rsp)
  mov 80(%rbp), %rdi
  call \function
  xor %edx, %edx
  mov $0xe7, %eax
  xrstor64 (%rsp)
  mov %rbp, %rsp
  .irp r, rbp, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
  pop %\r
  .endr
  popfq
  ret
.endm
ordito_hook ordito_before_atomic, ordito_begin_atomic
ordito_hook ordito_before_swap, ordito_begin_swap
ordito_hook ordito_after_atomic, ordito_end_atomic
ordito_hook ordito_after_swap, ordito_end_swap
)");

extern "C" {
void ordito_before_atomic();
void ordito_before_swap();
void ordito_after_atomic();
void ordito_after_swap();

[[gnu::used]] void ordito_begin_atomic() {
  const int error = errno;
  ordito::turns::self->take_turn();
  errno = error;
}

[[gnu::used]] void ordito_begin_swap() {
  const int error = errno;
  ordito::turns::self->begin_swap();
  errno = error;
}

[[gnu::used]] void ordito_end_atomic() {
  const int error = errno;
  ordito::turns::self->end_atomic(false, false);
  errno = error;
}

[[gnu::used]] void ordito_end_swap(std::uint64_t flags) {
  constexpr std::uint64_t kEqual = 0x40;
  const int error = errno;
  if (ordito::turns::self != nullptr) ordito::turns::self->end_atomic(true, (flags & kEqual) == 0);
  errno = error;
}
}

namespace ordito::turns {
namespace {

using namespace std::string_literals;
using Address = std::int64_t;

constexpr Address kPage = 4096;
constexpr Address kStubBytes = 192;
constexpr Address kReach = 0x70000000;

template <class T>
std::string bytes_of(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// A place for a stub from `low` to `high`, or 0. Each of our pages is filled upwards.
Address room_between(Address low, Address high) {
  static auto* const kFree = new std::map<Address, Address>;
  constexpr Address kChunk = 4 * kPage;
  constexpr int kTries = 256;
  low = std::max<Address>(low, 1 << 16);
  for (auto chunk = kFree->lower_bound(low - kChunk); chunk != kFree->end() && chunk->first <= high; ++chunk) {
    const Address place = std::max(low, chunk->second);
    if (place > high || place + kStubBytes > chunk->first + kChunk) continue;
    chunk->second = place + kStubBytes;
    return place;
  }
  for (Address place = low; place <= high; place += std::max(kChunk, (high - low) / kTries)) {
    const Address start = place / kPage * kPage;
    void* got = mmap(inject::at<void>(start), kChunk, PROT_READ | PROT_WRITE | PROT_EXEC,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    if (got == inject::at<void>(start)) return ((*kFree)[start] = place + kStubBytes) - kStubBytes;
    if (got != MAP_FAILED) munmap(got, kChunk);
  }
  return 0;
}

/// Outside a team it costs one look at a variable of the thread.
std::string stub_for(const Site& site, Address stub) {
  const auto original = static_cast<Address>(site.address);
  std::string code;
  const auto here = [&] { return stub + std::ssize(code); };
  const auto instruction = [&] {
    std::string copy(inject::at<char>(site.address), site.length);
    std::int32_t distance = 0;
    if (site.distance_at != 0) {
      std::memcpy(&distance, &copy[site.distance_at], sizeof distance);
      copy.replace(site.distance_at, 4, bytes_of(static_cast<std::int32_t>(distance + original - here())));
    }
    code += copy;
  };
  const auto go_back = [&] {
    code += "\xe9" + bytes_of(static_cast<std::int32_t>(original + site.length - here() - 5));
  };
  const std::string below = "\x48\x8d\x64\x24\x80"s;              // lea rsp, [rsp - 128]
  const std::string above = "\x48\x8d\xa4\x24\x80\x00\x00\x00"s;  // lea rsp, [rsp + 128]
  // call [rip + 2]; jmp past the address.
  const auto call = [](void (*hook)()) { return "\xff\x15\x02\x00\x00\x00\xeb\x08"s + bytes_of(hook); };
  const std::string variable = bytes_of(
      static_cast<std::int32_t>((site.is_swap ? reinterpret_cast<char*>(&free_swaps) : reinterpret_cast<char*>(&self)) -
                                static_cast<char*>(__builtin_thread_pointer())));

  // A swap sets the flags anyway: dec qword fs:[variable]; jnz plain.
  // Else: push rcx; mov rcx, fs:[variable]; jrcxz plain; pop rcx.
  code = site.is_swap ? "\x64\x48\xff\x0c\x25" + variable + "\x75\x00"s
                      : below + "\x51\x64\x48\x8b\x0c\x25" + variable + "\xe3\x00"s;
  const std::size_t branch = code.size();
  code += (site.is_swap ? below + call(ordito_before_swap) : "\x59" + call(ordito_before_atomic)) + above;
  instruction();
  const std::size_t after = code.size();
  code += below + call(site.is_swap ? ordito_after_swap : ordito_after_atomic) + above;
  go_back();
  code[branch - 1] = static_cast<char>(code.size() - branch);
  if (!site.is_swap) code += "\x59" + above;
  instruction();
  // A thread that keeps its turn must hear of a swap that fails: jnz after.
  if (site.is_swap) code += "\x75" + bytes_of(static_cast<std::int8_t>(after - code.size() - 2));
  go_back();
  return code;
}

/// Other threads may be running there, so they see the old instruction, a jump to itself, or the new one.
void replace_code(std::uintptr_t address, const std::string& bytes) {
  constexpr std::uint16_t kLoop = 0xfeeb;
  std::uint16_t head = 0;
  std::memcpy(&head, bytes.data(), sizeof head);
  asm volatile("movw %1, (%0)" ::"r"(address), "r"(kLoop) : "memory");
  std::memcpy(inject::at<char>(address + 2), bytes.data() + 2, bytes.size() - 2);
  asm volatile("mfence\n movw %1, (%0)" ::"r"(address), "r"(head) : "memory");
}

/// Prefixes before the jump leave more of its bytes to what follows, so that it leads elsewhere.
bool redirect_after(const Site& site, unsigned prefixes) {
  constexpr unsigned kJump = 5;
  const std::uintptr_t jump = site.address + prefixes;
  const auto next = static_cast<Address>(jump + kJump);
  const unsigned own = std::min(site.length - prefixes, kJump);
  std::int32_t fixed = 0;
  std::memcpy(reinterpret_cast<char*>(&fixed) + own - 1, inject::at<char>(jump + own), kJump - own);
  const Address reach = site.distance_at != 0 ? kReach / 2 : kReach;
  const Address stub = own == kJump ? room_between(next - reach, next + reach)
                                    : room_between(next + fixed, next + fixed + (Address{1} << 8 * (own - 1)) - 1);
  const Address back = next - stub;
  const std::uintptr_t page = site.address / kPage * kPage;
  const auto protect = [&](int more) {
    return mprotect(inject::at<void>(page), jump + own - page, PROT_READ | PROT_EXEC | more) == 0;
  };
  if (stub == 0 || back - kStubBytes < INT32_MIN || back + kStubBytes > INT32_MAX || !protect(PROT_WRITE)) return false;
  const std::string code = stub_for(site, stub);
  std::ranges::copy(code, inject::at<char>(stub));
  replace_code(site.address, std::string(prefixes, '\x48') +
                                 ("\xe9" + bytes_of(static_cast<std::int32_t>(stub - next))).substr(0, own));
  return protect(0);
}

}  // namespace

bool redirect(const Site& site) {
  const unsigned tries = site.length < 5 ? site.length : 1;
  for (unsigned prefixes = 0; prefixes < tries; ++prefixes) {
    if (redirect_after(site, prefixes)) return true;
  }
  return false;
}

}  // namespace ordito::turns
