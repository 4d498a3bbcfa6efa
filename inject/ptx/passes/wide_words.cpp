#include "ptx/passes/wide_words.hpp"

#include <algorithm>

#include "ptx/passes/snippets.hpp"
#include "ptx/scopes.hpp"
#include "sums/wide_word.hpp"

namespace ordito::ptx {
namespace {

constexpr std::string_view kDeclareWide = R"(
.reg .b32 %o_word, %o_later;
.reg .f64 %o_total, %o_other;
.reg .pred %o_leads, %o_exact;
.reg .b64 %o_bits, %o_found;
.local .align 32 .b8 ordito_words[32];
)";

constexpr std::string_view kClearWide = R"(
.shared .align #ALIGNMENT .b8 #VARIABLE[#BYTES];
shl.b32 %o_t, %o_place, 3;
$Lnext:
.pragma "nounroll";
setp.ge.u32 %o_p, %o_t, #BYTES;
@%o_p bra $Lcleared;
mov.u32 %o_u, #VARIABLE;
add.u32 %o_u, %o_u, %o_t;
st.shared.u64 [%o_u], #STORED;
mad.lo.u32 %o_t, %o_count, 8, %o_t;
bra $Lnext;
$Lcleared:
)";

/// A word lies twice as far from its variable's start.
constexpr std::string_view kFindWide = R"(
cvta.to.shared.u64 %o_bits, #KEY;
cvt.u32.u64 %o_word, %o_bits;
mov.u32 %o_t, #VARIABLE;
add.u32 %o_word, %o_word, %o_word;
sub.u32 %o_word, %o_word, %o_t;
)";

/// The lanes of one word would take a turn each. So they first sum their terms, in pairs by their ranks, and unless a
/// sum was rounded only the first adds. The 0 in the mask is as in snippets::kMerge.
constexpr std::string_view kMergeWide = R"(
activemask.b32 %o_lanes;
mov.u32 %o_t, %laneid;
mad.lo.u32 %o_lanes, %o_t, %o_zero, %o_lanes;
match.any.sync.b32 %o_later, %o_word, %o_lanes;
mov.u32 %o_t, %lanemask_lt;
and.b32 %o_t, %o_t, %o_later;
popc.b32 %o_place, %o_t;
mov.u32 %o_t, %lanemask_gt;
and.b32 %o_later, %o_later, %o_t;
mov.f64 %o_total, #TERM;
mov.pred %o_leads, 1;
mov.pred %o_exact, 1;
$Lpair:
.pragma "nounroll";
setp.ne.u32 %o_p, %o_later, 0;
vote.sync.any.pred %o_q, %o_p, %o_lanes;
@!%o_q bra $Lmerged;
brev.b32 %o_t, %o_later;
clz.b32 %o_t, %o_t;
mov.b64 {%o_low, %o_high}, %o_total;
shfl.sync.idx.b32 %o_low, %o_low, %o_t, 31, %o_lanes;
shfl.sync.idx.b32 %o_high, %o_high, %o_t, 31, %o_lanes;
mov.b64 %o_other, {%o_low, %o_high};
and.b32 %o_t, %o_place, 1;
setp.eq.and.u32 %o_leads, %o_t, 0, %o_leads;
and.pred %o_p, %o_p, %o_leads;
selp.f64 %o_other, %o_other, 0d0000000000000000, %o_p;
add.rn.f64 %o_sum, %o_total, %o_other;
sub.rn.f64 %o_part, %o_sum, %o_total;
setp.eq.and.f64 %o_exact, %o_part, %o_other, %o_exact;
sub.rn.f64 %o_part, %o_sum, %o_other;
setp.eq.and.f64 %o_exact, %o_part, %o_total, %o_exact;
mov.f64 %o_total, %o_sum;
vote.sync.ballot.b32 %o_t, %o_leads, %o_lanes;
and.b32 %o_later, %o_later, %o_t;
selp.b32 %o_later, %o_later, 0, %o_leads;
shr.u32 %o_place, %o_place, 1;
bra $Lpair;
$Lmerged:
vote.sync.all.pred %o_exact, %o_exact, %o_lanes;
selp.f64 #TERM, %o_total, #TERM, %o_exact;
not.pred %o_p, %o_leads;
and.pred %o_p, %o_p, %o_exact;
@%o_p bra $Lled;
#ADD
$Lled:
bar.warp.sync %o_lanes;
)";

/// The hardware's own add is such a loop too. The tests fail for a long sum's address, and for all that is not finite.
constexpr std::string_view kAddWide = R"(
ld.volatile.shared.b64 %o_found, [%o_word];
$Lagain:
.pragma "nounroll";
mov.b64 %o_bits, %o_found;
mov.b64 {%o_f, %o_t}, %o_bits;
mov.b64 %o_earlier, %o_bits;
setp.eq.u32 %o_p, %o_t, #STORED_HALF;
@%o_p cvt.f64.f32 %o_earlier, %o_f;
add.rn.f64 %o_sum, %o_earlier, #TERM;
sub.rn.f64 %o_part, %o_sum, %o_earlier;
setp.eq.f64 %o_p, %o_part, #TERM;
sub.rn.f64 %o_part, %o_sum, #TERM;
setp.eq.and.f64 %o_p, %o_part, %o_earlier, %o_p;
@!%o_p bra $Lrare;
atom.shared.cas.b64 %o_found, [%o_word], %o_bits, %o_sum;
setp.ne.u64 %o_q, %o_found, %o_bits;
@%o_q bra $Lagain;
bra $Ladded;
$Lrare:
#ROOM
cvta.shared.u64 %o_wide, ordito_tenant;
cvt.u64.u32 %o_bits, %o_word;
cvta.shared.u64 %o_bits, %o_bits;
call ordito_add_wide, (%o_shadow, %o_wide, %o_u, %o_bits, #TERM);
$Ladded:
)";

constexpr std::string_view kLoadWide = R"(
ld.shared.f64 %o_sum, [%o_word+2*#OFFSET];
mov.b64 {%o_f, %o_t}, %o_sum;
setp.ne.u32 %o_p, %o_t, #STORED_HALF;
@%o_p cvt.rn.f32.f64 %o_f, %o_sum;
setp.lt.u32 %o_p, %o_t, #LONG_HALF;
@%o_p bra $Lread;
cvt.u64.u32 %o_bits, %o_word;
add.s64 %o_bits, %o_bits, 2*#OFFSET;
cvta.shared.u64 %o_bits, %o_bits;
call (%o_f), ordito_read_wide, (%o_bits);
$Lread:
st.local.f32 [ordito_words+#OFFSET], %o_f;
)";

constexpr std::string_view kStoreWide = R"(
ld.local.b32 %o_t, [ordito_words+#OFFSET];
st.shared.v2.b32 [%o_word+2*#OFFSET], {%o_t, #STORED_HALF};
)";

}  // namespace

int WideWords::bytes() const {
  std::size_t sum = 0;
  for (const auto& [variable, layout] : variables_) sum += layout.bytes + layout.alignment;
  return static_cast<int>(sum);
}

std::string WideWords::name_of(const std::string& variable) const {
  return "ordito_wide_" + std::to_string(std::distance(variables_.begin(), variables_.find(variable)));
}

std::string WideWords::clear() const {
  std::string text(empty() ? "" : kDeclareWide);
  for (const auto& [variable, layout] : variables_)
    text += emitter_.fill(kClearWide, {{"VARIABLE", name_of(variable)},
                                       {"ALIGNMENT", std::to_string(std::max<std::size_t>(layout.alignment, 8))},
                                       {"BYTES", std::to_string(layout.bytes / 4 * 8)},
                                       {"STORED", std::to_string(atomics::kStored)}});
  return text;
}

std::string WideWords::find(const std::string& variable, const std::string& key) const {
  return emitter_.fill(kFindWide, {{"KEY", key}, {"VARIABLE", name_of(variable)}});
}

std::string WideWords::add(const std::string& variable, const std::string& key, const std::string& term,
                           bool merges) const {
  const std::string alone = emitter_.fill(kAddWide, {{"TERM", term},
                                                     {"STORED_HALF", std::to_string(atomics::kStored >> 32)},
                                                     {"ROOM", std::string(snippets::kRoom)}});
  return find(variable, key) + (merges ? emitter_.fill(kMergeWide, {{"TERM", term}, {"ADD", alone}}) : alone);
}

std::string WideWords::access(const std::string& variable, const Statement& s) const {
  std::string words;
  for (unsigned offset = 0; offset < s.bytes(); offset += 4)
    words +=
        emitter_.fill(s.is("ld") ? kLoadWide : kStoreWide, {{"OFFSET", std::to_string(offset)},
                                                            {"STORED_HALF", std::to_string(atomics::kStored >> 32)},
                                                            {"LONG_HALF", std::to_string(atomics::kLong >> 32)}});
  const std::string own = in_local_memory(s, "ordito_words");
  return find(variable, "%o_key") + (s.is("ld") ? words + own : own + words);
}

void WideWords::rename_in(std::vector<Statement>& body) const {
  for (const auto& each : variables_) {
    const std::string name = name_of(each.first);
    const auto own =
        std::ranges::find_if(body, [&](const Statement& s) { return shared_declared_by(s) == each.first; });
    // The assembler would keep its room. Others may be declared after it.
    if (own != body.end() && own->text.find(',') == std::string::npos) {
      body.erase(own);
    } else if (own != body.end()) {
      const std::size_t comma = own->text.find(',');
      *own = Statement(own->text.substr(0, own->text.rfind(each.first, comma)) + own->text.substr(comma + 1));
    }
    for (Statement& s : body) {
      if (s.text.find(each.first) != std::string::npos)
        rename(s, [&](std::string_view word) { return word == each.first ? &name : nullptr; });
    }
  }
}

}  // namespace ordito::ptx
