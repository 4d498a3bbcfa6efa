#include "turns/patches.hpp"

#include <Zydis/Zydis.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "basics.hpp"
#include "turns/stubs.hpp"
#include "turns/system.hpp"

namespace ordito::turns {
namespace {

using inject::at;

struct Instruction {
  std::uintptr_t address;
  ZydisDecodedInstruction code;

  [[nodiscard]] bool is(auto... mnemonics) const { return ((code.mnemonic == mnemonics) || ...); }
  [[nodiscard]] bool has_number(int number) const {
    return code.raw.imm[0].size != 0 &&
           static_cast<std::int32_t>(code.raw.imm[0].value.s << (64 - code.raw.imm[0].size) >>
                                     (64 - code.raw.imm[0].size)) == number;
  }
};

/// Libraries whose headers put counts of references into a module.
struct Counters {
  bool of_tbb;     ///< After the link in a node of its trees.
  bool of_cython;  ///< In its views of memory.
};

/// It takes 1 away and asks only whether that left 0, as the last owner of a pointer does. Who that is changes no
/// result. Those libraries ask whether more are left, and Cython also as it adds 1.
bool counts_references(std::span<const Instruction> body, std::size_t place, Counters counters) {
  constexpr std::size_t kNear = 4;
  const auto before = body.first(place).last(std::min(place, kNear));
  const auto after = body.subspan(place + 1).first(std::min(body.size() - place - 1, kNear));
  const auto adds = [&](int number) {
    return std::ranges::any_of(before, [&](const Instruction& each) {
      return each.is(ZYDIS_MNEMONIC_MOV, ZYDIS_MNEMONIC_OR) && each.has_number(number);
    });
  };
  const ZydisDecodedInstruction& count = body[place].code;
  const bool asks_for_more = count.raw.rex.W == 0 && std::ranges::any_of(after, [](const Instruction& each) {
                               return each.is(ZYDIS_MNEMONIC_JLE, ZYDIS_MNEMONIC_JNLE);
                             });
  if (asks_for_more && counters.of_cython && count.raw.disp.value == 0x38) return adds(1) || adds(-1);
  const auto test = std::ranges::find_if(after, [](const Instruction& each) {
    return each.is(ZYDIS_MNEMONIC_DEC) || (each.is(ZYDIS_MNEMONIC_CMP, ZYDIS_MNEMONIC_SUB) && each.has_number(1)) ||
           (each.is(ZYDIS_MNEMONIC_ADD) && each.has_number(-1));
  });
  return adds(-1) && after.end() - test > 1 &&
         (test[1].is(ZYDIS_MNEMONIC_JZ, ZYDIS_MNEMONIC_JNZ) ||
          (asks_for_more && counters.of_tbb && count.raw.disp.value == 8));
}

bool is_exchange(const ZydisDecodedInstruction& code) {
  return code.mnemonic == ZYDIS_MNEMONIC_XCHG && (code.opcode | 1) == 0x87 && code.raw.modrm.mod != 3;
}

/// The table for unwinding lists the functions even of a stripped file.
class Functions {
 public:
  explicit Functions(const Module& module)
      : counters_{
            module.entry(Entry::execute_and_wait) != nullptr,
            module.name().find(".cpython-") != std::string_view::npos && module.has_text("Acquisition count is")} {
    ZydisDecoderInit(&decoder_, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecoderEnableMode(&decoder_, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
    const auto segment = std::ranges::find(module.segments, ElfW(Word){PT_GNU_EH_FRAME}, &ElfW(Phdr)::p_type);
    index_ = segment == module.segments.end() ? 0 : module.base + segment->p_vaddr;
    // Version 1, with offsets and a count of 32 bits.
    if (index_ != 0 && std::memcmp(at<char>(index_), "\x01\x1b\x03\x3b", 4) == 0)
      rows_ = {at<const Row>(index_ + 12), *at<const std::uint32_t>(index_ + 8)};
    is_seen_.resize(rows_.size());
    left = rows_.empty() ? 1 : 0;
    for (const ElfW(Phdr) & each : module.segments) {
      if (each.p_type == PT_LOAD && (each.p_flags & PF_X) != 0)
        patch_locked({at<const char>(module.base + each.p_vaddr), each.p_filesz});
    }
  }

  /// The function that holds the address, and to some depth those that it calls.
  void patch(std::uintptr_t address, int depth) {
    const auto after = std::ranges::upper_bound(rows_, static_cast<std::int64_t>(address - index_), {},
                                                [](const Row& row) { return std::int64_t{row.start}; });
    if (after == rows_.begin()) return;
    const Row& row = after[-1];
    const std::uintptr_t begin = index_ + row.start;
    const auto* frame = at<const std::int32_t>(index_ + row.frame);
    const bool is_plain = reinterpret_cast<std::uintptr_t>(frame + 2) + frame[2] == begin;
    std::uint8_t& seen = is_seen_[&row - rows_.data()];
    if (!is_plain || address - begin >= static_cast<std::uint32_t>(frame[3]) || seen > depth) return;
    const bool is_new = std::exchange(seen, depth + 1) == 0;
    std::vector<std::uintptr_t>& callees = callees_[begin];
    if (is_new) callees = patch_body(begin, begin + frame[3]);
    for (std::size_t i = 0; depth > 0 && i < callees.size(); ++i) patch(callees[i], depth - 1);
  }

  std::size_t left = 0;

 private:
  struct Row {
    std::int32_t start;
    std::int32_t frame;
  };

  /// Decoding falls into step within a few instructions, wherever it starts.
  [[nodiscard]] bool seems_to_exchange(std::string_view code, std::size_t place) const {
    return std::ranges::any_of(std::array<std::size_t, 2>{23, 32}, [&](std::size_t back) {
      ZydisDecodedInstruction last{};
      for (std::size_t next = place - std::min(place, back); next <= place;
           next += std::max<std::size_t>(last.length, 1)) {
        if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder_, nullptr, &code[next], code.size() - next, &last)))
          last = {};
      }
      return is_exchange(last);
    });
  }

  /// To decode all of a large library takes seconds, so its bytes say which functions could have such an instruction.
  void patch_locked(std::string_view code) {
    for (std::size_t place = 0; (place = code.find('\xf0', place)) != std::string_view::npos && place + 6 < code.size();
         ++place) {
      std::size_t opcode = place + (code[place + 1] == '\x66' ? 2 : 1);
      if ((code[opcode] & 0xf0) == 0x40) ++opcode;
      if (code[opcode] == '\x0f' &&
          std::string_view("\xb0\xb1\xc0\xc1\xc7\xab\xb3\xba").find(code[opcode + 1]) != std::string_view::npos)
        patch(reinterpret_cast<std::uintptr_t>(&code[place]), 0);
    }
    for (const char opcode : {'\x86', '\x87'}) {
      for (std::size_t place = 1;
           (place = code.find(opcode, place)) != std::string_view::npos && place + 1 < code.size(); ++place) {
        if (code[place - 1] != '\x0f' && (code[place + 1] & 0xc0) != 0xc0 && seems_to_exchange(code, place))
          patch(reinterpret_cast<std::uintptr_t>(&code[place]), 0);
      }
    }
  }

  /// Gives where it calls.
  std::vector<std::uintptr_t> patch_body(std::uintptr_t begin, std::uintptr_t end) {
    std::vector<Instruction> body;
    Instruction next{begin, {}};
    for (; next.address < end && ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder_, nullptr, at<void>(next.address),
                                                                            end - next.address, &next.code));
         next.address += next.code.length)
      body.push_back(next);
    std::vector<std::uintptr_t> callees;
    // The last goes first, since an earlier one may count on its bytes.
    for (std::size_t place = body.size(); place-- > 0;) {
      const auto& [address, code] = body[place];
      const Instruction& each = body[place];
      if (each.is(ZYDIS_MNEMONIC_CALL, ZYDIS_MNEMONIC_JMP) && code.raw.imm[0].size == 32)
        callees.push_back(address + code.length + static_cast<std::int32_t>(code.raw.imm[0].value.s));
      const bool is_locked = std::memchr(at<char>(address), 0xf0, code.raw.prefix_count) != nullptr;
      const bool is_swap =
          is_locked && each.is(ZYDIS_MNEMONIC_CMPXCHG, ZYDIS_MNEMONIC_CMPXCHG8B, ZYDIS_MNEMONIC_CMPXCHG16B);
      const bool counts = is_locked && each.is(ZYDIS_MNEMONIC_XADD) && !counts_references(body, place, counters_);
      if (!is_swap && !is_exchange(code) && !counts && !(is_locked && each.is(ZYDIS_MNEMONIC_BTS, ZYDIS_MNEMONIC_BTR)))
        continue;
      const bool is_relative = code.raw.modrm.mod == 0 && code.raw.modrm.rm == 5;
      // A function that does not decode to its end may hold data.
      if (next.address != end || !redirect({address, code.length, is_relative ? code.raw.disp.offset : 0U, is_swap}))
        ++left;
    }
    return callees;
  }

  Counters counters_;
  ZydisDecoder decoder_{};
  std::uintptr_t index_ = 0;
  std::span<const Row> rows_;
  std::vector<std::uint8_t> is_seen_;  ///< 1 more than the depth to which its calls have been followed.
  std::map<std::uintptr_t, std::vector<std::uintptr_t>> callees_;
};

}  // namespace

std::size_t patch_atomics(const Module& module, const void* function) {
  constexpr int kDepth = 4;
  static SpinLock mutex;
  static auto* const kAll = new std::map<const Module*, Functions>;
  const std::scoped_lock lock(mutex);
  Functions& functions = kAll->try_emplace(&module, module).first->second;
  functions.patch(reinterpret_cast<std::uintptr_t>(function), kDepth);
  return std::exchange(functions.left, 0);
}

}  // namespace ordito::turns
