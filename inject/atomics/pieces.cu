// The code that goes into a kernel's twin. It is compiled only as far as PTX. Each kernel here is a piece, whose body
// the rewriter pastes where it is needed, and which finds its input in registers that the rewriter has declared.
#include "atomics/shadow.hpp"

using namespace ordito::atomics;

#define READ(type, constraint, name)                      \
  [] {                                                    \
    type value;                                           \
    asm volatile("mov" name ";" : "=" constraint(value)); \
    return value;                                         \
  }()

namespace {

template <int kOffset>
__device__ __forceinline__ u64 argument() {
  u64 value;
  asm volatile("ld.param.u64 %0, [ordito_argument+%1];" : "=l"(value) : "n"(kOffset));
  return value;
}

__device__ __forceinline__ Shadow* shadow() { return at<Shadow>(argument<offsetof(TwinArgument, shadow)>()); }
__device__ __forceinline__ u64 address() { return READ(u64, "l", ".b64 %0, ordito_address"); }
__device__ __forceinline__ u32 type() { return READ(u32, "r", ".b32 %0, ordito_type"); }

/// Where the search for an address begins. The compiler would do this in 64 bits, with twice the instructions.
__device__ __forceinline__ u64 home_of(u64 place) {
  u64 entry;
  asm volatile(
      "{.reg .b32 ordito_i; ld.param.u32 ordito_i, [ordito_argument+%3]; and.b32 ordito_i, ordito_i, %1;"
      "mad.wide.u32 %0, ordito_i, %4, %2;}"
      : "=l"(entry)
      : "r"(static_cast<u32>(place >> kPageBits)), "l"(argument<offsetof(TwinArgument, table)>()),
        "n"(offsetof(TwinArgument, mask)), "n"(sizeof(Page)));
  return entry;
}

/// A call through it follows the calling convention, so that a helper shares the kernel's registers instead of adding
/// its own.
template <class Function>
__device__ __forceinline__ Function* hidden(Function* function) {
#ifdef ORDITO_DIRECT_CALLS
  return function;
#else
  const u64 zero = argument<offsetof(TwinArgument, mask)>() >> 63;
  return reinterpret_cast<Function*>(reinterpret_cast<u64>(function) + zero);
#endif
}

/// If all the active lanes add to one word, those near the largest term leave their sum to one of them, and have
/// nothing more to add. They are whole numbers of one unit below 2^47, so the sum is exact.
__device__ __forceinline__ bool has_term(u64 place, float term, double& x) {
  x = widened(term);
#if __CUDA_ARCH__ >= 800
  constexpr int kSpan = 23;
  constexpr int kFewestLanes = 8;  // Fewer are quicker on their own.
  const u32 active = __activemask();
  if (__popc(active) < kFewestLanes) return true;
  int is_one_word = 0;
  __match_all_sync(active, place, &is_one_word);
  if (is_one_word == 0) return true;
  const int exponent = greater(biased_exponent(term), 1);
  const int top = __reduce_max_sync(active, exponent);
  if (top == 0xff) return true;
  const u32 magnitude = (bits_of(term) & ~kSignBit) - ((exponent - 1) << 23);
  const bool is_near = top - exponent <= kSpan || magnitude == 0;
  const i32 digits = !is_near ? 0 : (bits_of(term) & kSignBit) != 0 ? -magnitude : magnitude;
  const int down = lesser(top - exponent, kSpan);
  const i32 upper = __reduce_add_sync(active, digits >> down);
  const u32 lower = __reduce_add_sync(active, (static_cast<u32>(digits) << (kSpan - down)) % (1U << kSpan));
  const u32 largest = __ballot_sync(active, exponent == top);
  u32 lanes_below;
  asm("mov.u32 %0, %%lanemask_lt;" : "=r"(lanes_below));
  if (!is_near) return true;
  if (exponent != top || (largest & lanes_below) != 0) return false;
  x = static_cast<double>((i64{upper} << kSpan) + lower) * power_of_two(top - 150 - kSpan);
#endif
  return true;
}

}  // namespace

extern "C" {

__device__ __noinline__ u64 ordito_high_of(Shadow* all, u64 place, u32 kind) {
  const u64 high = all->high_of(place, kind);
  fence();
  return high;
}

__device__ __noinline__ void ordito_keep(Shadow* all, u64 place, u32 kind, double x) { all->keep(place, kind, x); }

__device__ __noinline__ void ordito_before_access(Shadow* all, u64 place, u32 bytes) {
  all->before_access(place, bytes);
}

/// Adds to a word's double. What that lost is left for `ordito_finish`, so that the kernel need not wait for it here.
static __device__ __forceinline__ void start_add(u64 place, u32 kind, double term) {
  u64 key;
  u64 high;
  asm volatile("ld.global.v2.u64 {%0, %1}, [%2];" : "=l"(key), "=l"(high) : "l"(home_of(place)));
  if (__builtin_expect(key == key_of(place, kind) && static_cast<u32>(high >> 32) != 0, 1)) {
    asm("mad.wide.u32 %0, %1, %2, %0;"
        : "+l"(high)
        : "r"(static_cast<u32>(place) % (1U << kPageBits)), "r"(8U >> size_bits(kind)));
  } else {
    high = hidden(ordito_high_of)(shadow(), place, kind);
    if (high == 0) return;
  }
  asm volatile("mov.b64 ordito_place_N, %0; mov.f64 ordito_term_N, %1; atom.global.add.f64 ordito_old_N, [%2], %1;"
               :
               : "l"(place), "d"(settled(term)), "l"(high)
               : "memory");
}

__global__ void ordito_add_float() {
  const u64 place = address();
  if (double x = 0; has_term(place, READ(float, "f", ".f32 %0, ordito_float"), x)) start_add(place, type(), x);
}

__global__ void ordito_add_double() {
  const double x = READ(double, "d", ".f64 %0, ordito_double");
  const bool is_huge = may_overflow_sums(x) && is_finite(x);
  if (is_huge) hidden(ordito_keep)(shadow(), address(), kDouble, x);
  start_add(address(), kDouble, is_huge ? 0 : x);
}

__global__ void ordito_finish() {
  const double old = READ(double, "d", ".f64 %0, ordito_old_N");
  const double x = READ(double, "d", ".f64 %0, ordito_term_N");
  // One of the two differences is exact, so this tells sooner than the error itself whether there is one.
  const double sum = old + x;
  if (__builtin_expect((sum - old != x) | (sum - x != old), 0)) {
    if (const double error = rounding_error(old, x, sum); is_lost(error))
      hidden(ordito_keep)(shadow(), READ(u64, "l", ".b64 %0, ordito_place_N"), type(), error);
  }
  asm volatile("mov.f64 ordito_term_N, 0d0000000000000000;");
}

/// The cache is as new as a plain access needs: what one thread of a block did before a barrier, the others see.
__global__ void ordito_look() {
  u64 key;
  asm volatile("ld.global.u64 %0, [%1];" : "=l"(key) : "l"(home_of(address())) : "memory");
  asm volatile("setp.ne.u64 ordito_yes, %0, 0;" : : "l"(key));
}

__global__ void ordito_look_anew() {
  asm volatile("setp.ne.u64 ordito_yes, %0, 0;" : : "l"(fresh(at<u64>(home_of(address())))));
}

__global__ void ordito_move() {
  hidden(ordito_before_access)(shadow(), address(), READ(u32, "r", ".b32 %0, ordito_bytes"));
}
}
