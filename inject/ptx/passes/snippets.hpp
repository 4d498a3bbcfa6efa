// The PTX that goes into a twin. sums/shadow.hpp has
// the layout that they read.
//
// A group's terms lie in %o_x0... (or %o_d0... for doubles), and their words' addresses in %o_a0....
#pragma once

#include <string_view>

namespace ordito::ptx::snippets {

constexpr std::string_view kStart = R"(
.reg .b64 %o_shadow, %o_to_key, %o_key, %o_wide, %o_entry, %o_cell, %o_mine, %o_a<12>, %o_c<4>, %o_held_cell;
.reg .b64 %o_lows, %o_in_chunk;
.reg .b32 %o_site, %o_zero, %o_tag, %o_seen, %o_mark, %o_low, %o_high, %o_t, %o_u, %o_lanes, %o_count, %o_place, %o_next;
.reg .b32 %o_limit, %o_magic, %o_fine, %o_my_magic, %o_my_high, %o_my_low, %o_left;
.reg .b16 %o_half<2>;
.reg .f32 %o_x<12>, %o_y<4>, %o_f, %o_g, %o_h;
.reg .f64 %o_d<12>, %o_e<4>, %o_old<4>, %o_sum, %o_part, %o_term, %o_held_old, %o_held_term, %o_error, %o_earlier;
.reg .pred %o_on, %o_p, %o_q, %o_fits, %o_merged, %o_swapped, %o_turned, %o_clear;
ld.param.u64 %o_shadow, [ordito_argument];
ld.param.u32 %o_site, [ordito_argument+8];
ld.param.u32 %o_zero, [ordito_argument+12];
mov.pred %o_turned, 0;
mov.b64 %o_to_key, 0;
mov.b64 %o_held_cell, 0;
mov.f64 %o_held_old, 0d0000000000000000;
mov.f64 %o_held_term, 0d0000000000000000;
)";

/// Leaves in #TO the thread's number in its block, and in %o_t and %o_count the block's width and height.
constexpr std::string_view kThreadNumber = R"(
mov.u32 %o_count, %ntid.y;
mov.u32 %o_t, %tid.z;
mov.u32 %o_u, %tid.y;
mad.lo.u32 #TO, %o_t, %o_count, %o_u;
mov.u32 %o_t, %ntid.x;
mov.u32 %o_u, %tid.x;
mad.lo.u32 #TO, #TO, %o_t, %o_u;
)";

/// Makes the block's atomics::Tenant, with the slot that #SLOT leaves in %o_t. #CLEAR has the thread's number in
/// %o_place, and their count in %o_count.
constexpr std::string_view kMoveIn = R"(
.shared .align 8 .b8 ordito_tenant[8];
#NUMBER
mov.u32 %o_u, %ntid.z;
mul.lo.u32 %o_count, %o_count, %o_t;
mul.lo.u32 %o_count, %o_count, %o_u;
#CLEAR
setp.ne.u32 %o_p, %o_place, 0;
@%o_p bra $Ltaken;
#SLOT
st.shared.v2.u32 [ordito_tenant], {%o_t, %o_count};
$Ltaken:
barrier.sync 0;
)";

constexpr std::string_view kTakeSlot = R"(
call (%o_t), ordito_take_slot, (%o_shadow);
)";

/// Leaves in %o_u more than the size of the block's shared memory.
constexpr std::string_view kRoom = R"(
mov.u32 %o_u, %total_smem_size;
add.u32 %o_u, %o_u, 127;
and.b32 %o_u, %o_u, -64;
)";

/// A block's shared memory gets addresses of its own in the shadow, for as long as one of its threads lives.
constexpr std::string_view kFindKeys = R"(
ld.shared.u32 %o_t, [ordito_tenant];
mad.lo.u32 %o_t, %o_t, 2, 1;
#ROOM
mov.b64 %o_to_key, #SHARED_KEYS;
mad.wide.u32 %o_to_key, %o_t, %o_u, %o_to_key;
cvta.shared.u64 %o_wide, ordito_tenant;
and.b64 %o_wide, %o_wide, -64;
sub.u64 %o_to_key, %o_to_key, %o_wide;
)";

constexpr std::string_view kMoveOut = R"(
atom.#ORDER.cta.shared.add.u32 %o_t, [ordito_tenant+4], -1;
setp.ne.u32 %o_p, %o_t, 1;
@%o_p bra $Lgiven;
ld.volatile.shared.u32 %o_t, [ordito_tenant];
setp.eq.u32 %o_p, %o_t, #NO_SLOT;
@%o_p bra $Lgiven;
mad.wide.u32 %o_wide, %o_t, 4, %o_shadow;
st.release.gpu.global.u32 [%o_wide+#SLOTS], 0;
$Lgiven:
)";

/// The table's entry for #KEY.
constexpr std::string_view kEntry = R"(
cvt.u32.u64 %o_t, #KEY;
shr.u32 %o_t, %o_t, #PAGE_BITS-5;
and.b32 %o_t, %o_t, 0x1fffe0;
cvt.u64.u32 %o_entry, %o_t;
add.s64 %o_entry, %o_entry, %o_shadow;
)";

/// The tag that an entry has if it is the page of #KEY.
constexpr std::string_view kTag = R"(
shr.u64 %o_wide, #KEY, #PAGE_BITS+16;
cvt.u32.u64 %o_tag, %o_wide;
mad.lo.u32 %o_tag, %o_tag, 8, #TAG;
)";

/// Lowers %o_clear if the bytes at %o_key may have sums; #CROSSES does if they lie in two pages. The cache is as new as
/// a plain access needs: what a thread of the block did before a barrier, the others see.
constexpr std::string_view kProbe = R"(
#ENTRY
ld#FRESH.global.u32 %o_mark, [%o_entry+4];
setp.ne.and.u32 %o_clear, %o_mark, %o_site, %o_clear;
#CROSSES
)";

/// Comes before an access.
constexpr std::string_view kWatch = R"(
mov.pred %o_clear, 1;
#PROBE
@%o_clear bra $Lclear;
call (%o_t), ordito_may_have_sums_#TYPE, (%o_shadow, %o_key, #BYTES, #STRONG);
setp.eq.u32 %o_p, %o_t, 0;
@%o_p bra $Lclear;
#FINISH
call ordito_before_access_#TYPE, (%o_shadow, %o_to_key, %o_key, #BYTES);
$Lclear:
)";

/// The same statements twice. Watches would keep the assembler from making several loads at once.
constexpr std::string_view kByTurn = R"(
@%o_turned bra $Llater;
#FIRST
bra $Ldone;
$Llater:
#LATER
$Ldone:
)";

/// The same for loads that an add may precede. They are made anew if one of their pages turns out to be marked.
constexpr std::string_view kByMarks = R"(
mov.pred %o_clear, 1;
#FIRST
@%o_clear bra $Ldone;
#AGAIN
$Ldone:
)";

/// The double of the word at #KEY, in the page whose doubles begin at %o_low and %o_high.
constexpr std::string_view kCellInPage = R"(
mov.b64 %o_cell, {%o_low, %o_high};
cvt.u32.u64 %o_t, #KEY;
and.b32 %o_t, %o_t, #PAGE_MASK;
mad.wide.u32 %o_cell, %o_t, #SCALE, %o_cell;
)";

/// Leaves in %o_cell the double of the word at #KEY. If its page is not ready, or not %o_fits, #SLOWLY adds the terms
/// instead, and it is 0.
constexpr std::string_view kCell = R"(
#ENTRY
#TAG
$Lagain:
ld.global.v4.u32 {%o_seen, %o_mark, %o_low, %o_high}, [%o_entry];
setp.ne.u32 %o_p, %o_mark, %o_site;
@%o_p st.global.u32 [%o_entry+4], %o_site;
#CELL
setp.eq.and.u32 %o_p, %o_seen, %o_tag, %o_fits;
@%o_p bra $Lfound;
ld.global.u64 %o_entry, [%o_entry+16];
setp.ne.u64 %o_p, %o_entry, 0;
setp.ne.and.u32 %o_p, %o_seen, %o_tag, %o_p;
@%o_p bra $Lagain;
#SLOWLY
mov.b64 %o_cell, 0;
$Lfound:
)";

constexpr std::string_view kAddSlowly = R"(
call ordito_add, (%o_shadow, %o_to_key, %o_site, #KEY, #TYPE, #TERM);
)";

/// One call for several terms, which #SHIFT moves down in turn.
constexpr std::string_view kEach = R"(
mov.u32 %o_left, #COUNT;
$Lnext:
.pragma "nounroll";
#BODY
#SHIFT
add.s32 %o_left, %o_left, -1;
setp.gt.s32 %o_p, %o_left, 0;
@%o_p bra $Lnext;
)";

constexpr std::string_view kAtomic = R"(
mov.f64 #OLD, 0d0000000000000000;
setp.ne.u64 %o_p, #CELL, 0;
@%o_p atom.global.add.f64 #OLD, [#CELL], #TERM;
)";

/// Raises %o_q if an add was rounded. One of the two differences is exact, so this tells sooner than the error itself.
constexpr std::string_view kTestLoss = R"(
add.rn.f64 %o_sum, #OLD, #TERM;
sub.rn.f64 %o_part, %o_sum, #OLD;
setp.ne.or.f64 %o_q, %o_part, #TERM, %o_q;
sub.rn.f64 %o_part, %o_sum, #TERM;
setp.ne.or.f64 %o_q, %o_part, #OLD, %o_q;
)";

constexpr std::string_view kKeepLoss = R"(
mov.pred %o_q, 0;
#TEST
@!%o_q bra #END;
#INLINE
#CALL
#END:
)";

constexpr std::string_view kCallToKeep = R"(
call #FUNCTION, (%o_shadow, %o_to_key, #CELL, #OLD, #TERM);
)";

/// Nearly every add of a double is rounded. So if its page has second doubles, the error goes there without a call.
constexpr std::string_view kAddToLow = R"(
add.rn.f64 %o_sum, #OLD, #TERM;
sub.rn.f64 %o_part, %o_sum, #OLD;
sub.rn.f64 %o_sum, %o_sum, %o_part;
sub.rn.f64 %o_sum, #OLD, %o_sum;
sub.rn.f64 %o_part, #TERM, %o_part;
add.rn.f64 %o_error, %o_sum, %o_part;
testp.finite.f64 %o_q, %o_error;
@!%o_q bra #END;
and.b64 %o_lows, #CELL, -#CHUNK_BYTES;
and.b64 %o_in_chunk, #CELL, #CHUNK_BYTES-#BLOCK_BYTES;
shr.u64 %o_in_chunk, %o_in_chunk, #HEADER_SHIFT;
add.s64 %o_lows, %o_lows, %o_in_chunk;
ld.global.u64 %o_lows, [%o_lows+#LOW];
setp.eq.u64 %o_q, %o_lows, 0;
@%o_q bra $Lnone;
and.b64 %o_in_chunk, #CELL, #BLOCK_BYTES-1;
add.s64 %o_lows, %o_lows, %o_in_chunk;
atom.global.add.f64 %o_earlier, [%o_lows], %o_error;
#TEST
@!%o_q bra #END;
#CALL
bra #END;
$Lnone:
)";

/// Where all the lanes add to the same words, each term is summed over the warp, and a lane of its own adds that. A
/// lane goes on only if something is left of its terms.
///
/// Lanes that come from a rare call may join others that have another mask. ptxas takes the result of activemask for
/// one and the same in all lanes that run together, and its sums are then wrong. So a 0 that it cannot see is added.
constexpr std::string_view kMerge = R"(
activemask.b32 %o_lanes;
mov.u32 %o_t, %laneid;
mad.lo.u32 %o_lanes, %o_t, %o_zero, %o_lanes;
match.all.sync.b64 %o_t|%o_merged, %o_a0, %o_lanes;
popc.b32 %o_count, %o_lanes;
setp.ge.and.u32 %o_merged, %o_count, #FEWEST, %o_merged;
@!%o_merged bra $Lsingly;
#TESTS
vote.sync.all.pred %o_merged, %o_merged, %o_lanes;
@!%o_merged bra $Lsingly;
mov.u32 %o_t, %lanemask_lt;
and.b32 %o_t, %o_t, %o_lanes;
popc.b32 %o_place, %o_t;
mov.u32 %o_limit, %o_count;
mov.b32 %o_my_magic, 0;
mov.b32 %o_my_high, 0;
mov.b32 %o_my_low, 0;
#SUMS
mov.u32 %o_next, #TERMS;
#DEAL
#MEET
mov.pred %o_p, 0;
#RESTS
@!%o_p bra #END;
$Lsingly:
)";

/// The lanes whose %o_place is a term before %o_next add that term's sum.
constexpr std::string_view kDeal = R"(
setp.ge.u32 %o_p, %o_place, %o_next;
@%o_p bra $Ldealt;
mul.lo.u32 %o_t, %o_count, %o_my_magic;
sub.u32 %o_t, %o_my_high, %o_t;
add.u32 %o_u, %o_my_magic, -0x0b800000;
mul.lo.u32 %o_u, %o_count, %o_u;
sub.u32 %o_u, %o_my_low, %o_u;
cvt.s64.s32 %o_wide, %o_u;
mad.wide.s32 %o_wide, %o_t, 0x800000, %o_wide;
cvt.rn.f64.s64 %o_term, %o_wide;
shr.u32 %o_t, %o_my_magic, 23;
mad.lo.u32 %o_t, %o_t, 0x100000, 0x35200000;
mov.b32 %o_u, 0;
mov.b64 %o_part, {%o_u, %o_t};
mul.rn.f64 %o_term, %o_term, %o_part;
#ADD
$Ldealt:
)";

/// If no lanes are left for the terms from #FIRST to before #AFTER, the sums so far are dealt, and the places begin
/// again. As a loop this takes three times as long, since ptxas then lets the lanes drift apart.
constexpr std::string_view kMakeRoom = R"(
setp.ge.u32 %o_p, %o_limit, #AFTER;
@%o_p bra $Lroom;
mov.u32 %o_next, #FIRST;
#DEAL
sub.u32 %o_t, %o_limit, %o_count;
sub.u32 %o_place, %o_place, %o_t;
add.u32 %o_place, %o_place, #FIRST;
add.u32 %o_limit, %o_count, #FIRST;
$Lroom:
)";

/// Adding a constant that is four times the largest term leaves a term's upper 21 bits as an integer, and a second one
/// the next 23. Those add up exactly. What lies below stays in #X.
constexpr std::string_view kSum = R"(
mov.b32 %o_t, #X;
and.b32 %o_t, %o_t, 0x7f800000;
max.u32 %o_t, %o_t, 0x0b800000;
redux.sync.max.u32 %o_t, %o_t, %o_lanes;
add.u32 %o_magic, %o_t, 0x01400000;
add.u32 %o_fine, %o_magic, -0x0b800000;
mov.b32 %o_h, %o_magic;
add.rn.f32 %o_f, #X, %o_h;
sub.rn.f32 %o_g, %o_f, %o_h;
sub.rn.f32 #X, #X, %o_g;
mov.b32 %o_t, %o_f;
redux.sync.add.u32 %o_high, %o_t, %o_lanes;
mov.b32 %o_h, %o_fine;
add.rn.f32 %o_f, #X, %o_h;
sub.rn.f32 %o_g, %o_f, %o_h;
sub.rn.f32 #X, #X, %o_g;
mov.b32 %o_t, %o_f;
redux.sync.add.u32 %o_low, %o_t, %o_lanes;
setp.eq.u32 %o_p, %o_place, #NUMBER;
selp.b32 %o_my_magic, %o_magic, %o_my_magic, %o_p;
selp.b32 %o_my_high, %o_high, %o_my_high, %o_p;
selp.b32 %o_my_low, %o_low, %o_my_low, %o_p;
)";

/// Neighbouring lanes swap their terms, so that each lane's neighbouring words leave in one request.
constexpr std::string_view kSwap = R"(
activemask.b32 %o_t;
setp.eq.u32 %o_swapped, %o_t, -1;
@!%o_swapped bra $Lapart;
mov.u32 %o_place, %laneid;
#EXCHANGES
and.b32 %o_place, %o_place, #LAST_LANE;
setp.lt.u32 %o_q, %o_place, #COUNT;
mov.b64 {%o_low, %o_high}, %o_cell;
#CELLS
$Lapart:
)";

constexpr std::string_view kExchange = R"(
and.b32 %o_t, %o_place, #STEP;
setp.ne.u32 %o_p, %o_t, 0;
selp.f32 %o_f, #FIRST, #SECOND, %o_p;
shfl.sync.bfly.b32 %o_f, %o_f, #STEP, 31, -1;
selp.f32 #FIRST, %o_f, #FIRST, %o_p;
selp.f32 #SECOND, #SECOND, %o_f, %o_p;
)";

constexpr std::string_view kNeighboursCell = R"(
shfl.sync.idx.b32 %o_t, %o_low, #LANE, #SEGMENT, -1;
shfl.sync.idx.b32 %o_u, %o_high, #LANE, #SEGMENT, -1;
mov.b64 #CELL, {%o_t, %o_u};
setp.ne.and.u64 %o_p, #CELL, 0, %o_q;
mad.wide.u32 #CELL, %o_place, 8, #CELL;
selp.b64 #CELL, #CELL, 0, %o_p;
)";

}  // namespace ordito::ptx::snippets
