// The C interface, in every type and layout, against MPFR.
#include <mpfr.h>
#include <ordito/ordito.h>

#include <cstring>
#include <functional>

#include "harness.hpp"

namespace {

using namespace harness;
using Bytes = std::vector<std::byte>;
using Word = std::uint64_t;

/// Values are kept as their bits, and read and rounded from the format's definition.
struct Type {
  ordito_type code;
  int size, fraction;

  [[nodiscard]] int exponents() const { return 1 << (8 * size - 1 - fraction); }
  [[nodiscard]] int least() const { return 2 - exponents() / 2 - fraction; }
  [[nodiscard]] Word sign() const { return Word{1} << (8 * size - 1); }
  [[nodiscard]] Word infinity() const { return static_cast<Word>(exponents() - 1) << fraction; }

  [[nodiscard]] double value(Word word) const {
    const Word magnitude = word & (sign() - 1);
    const auto exponent = static_cast<int>(magnitude >> fraction);
    const auto digits = static_cast<double>(magnitude - (static_cast<Word>(std::max(exponent - 1, 0)) << fraction));
    const double x = magnitude < infinity()    ? std::ldexp(digits, least() + std::max(exponent - 1, 0))
                     : magnitude == infinity() ? INFINITY
                                               : NAN;
    return word == magnitude ? x : -x;
  }

  [[nodiscard]] Word sum(const std::vector<Word>& terms) const {
    MPFR_DECL_INIT(total, 2200);
    mpfr_set_zero(total, 1);
    for (const Word term : terms) mpfr_add_d(total, total, value(term), MPFR_RNDN);
    if (mpfr_nan_p(total) != 0) return infinity() | Word{1} << (fraction - 1);
    if (mpfr_zero_p(total) != 0) return 0;
    const Word negative = mpfr_sgn(total) < 0 ? sign() : 0;
    const long step = mpfr_inf_p(total) != 0 ? 0 : std::max<long>(mpfr_get_exp(total) - 1 - fraction, least());
    if (mpfr_inf_p(total) != 0 || step - least() >= exponents() - 2) return negative | infinity();
    mpfr_abs(total, total, MPFR_RNDN);
    mpfr_mul_2si(total, total, -step, MPFR_RNDN);
    return negative | ((static_cast<Word>(step - least()) << fraction) + mpfr_get_ui(total, MPFR_RNDN));
  }
};

constexpr std::array kTypes{Type{ORDITO_FLOAT16, 2, 10}, Type{ORDITO_BFLOAT16, 2, 7}, Type{ORDITO_FLOAT32, 4, 23},
                            Type{ORDITO_FLOAT64, 8, 52}};

enum class Draw { usual, ties, any, largest, least, special };

Word draw(const Type& type, Draw kind, Random& random) {
  const int top = type.exponents() - 2;
  const auto below = [&](int count) { return static_cast<int>(random() % count); };
  const std::array ties{top / 2 + 8, top / 2 + 7 - type.fraction, below(4) == 0 ? 1 : 0};
  const std::array exponents{top / 2 - below(6), ties[below(3)], below(top + 1),
                             top - below(2),     below(2),       below(20) == 0 ? top + 1 : top / 2};
  const bool is_plain = kind == Draw::ties || (kind == Draw::special && below(4) != 0);
  return (below(2) == 0 ? type.sign() : 0) | static_cast<Word>(exponents[static_cast<int>(kind)]) << type.fraction |
         (is_plain ? 0 : random() >> (64 - type.fraction));
}

/// A matrix on a device, by rows or else by columns with a gap before it.
struct Stored {
  Stored(Device& on, ordito_type type, int element_size, const std::vector<Word>& words, std::int64_t columns,
         bool by_rows)
      : device(on), size(element_size), bytes((words.size() + 1) * size), skipped(by_rows ? 0 : size) {
    const std::int64_t rows = std::ssize(words) / columns;
    array = {nullptr, type, rows, columns, by_rows ? columns : 1, by_rows ? 1 : rows};
    for (std::int64_t i = 0; i < std::ssize(words); ++i) std::memcpy(place(i), &words[i], size);
    memory = device.upload(bytes);
    array.data = static_cast<char*>(memory.get()) + skipped;
  }

  std::byte* place(std::int64_t i) {
    return &bytes[skipped + size * (i / array.columns * array.row_stride + i % array.columns * array.column_stride)];
  }

  std::vector<Word> fetch() {
    device.download(memory.get(), bytes);
    std::vector<Word> words(array.rows * array.columns);
    for (std::int64_t i = 0; i < std::ssize(words); ++i) std::memcpy(&words[i], place(i), size);
    return words;
  }

  Device& device;
  std::int64_t size;
  Bytes bytes;
  std::int64_t skipped;
  ordito::kernels::Memory memory;
  ordito_array array{};
};

struct Shape {
  std::size_t rows, columns, groups;
};

void check_case(Device& device, std::uint32_t flags, const Type& type, Draw kind, Shape shape, Random& random) {
  const auto [rows, columns, groups] = shape;
  const bool accumulate = random() % 2 == 0;
  const bool wide_index = random() % 2 == 0;
  std::vector<Word> values(rows * columns);
  std::vector<Word> index(rows);
  std::vector<Word> old(groups * columns);
  for (std::vector<Word>* words : {&values, &old})
    std::ranges::generate(*words, [&] { return draw(type, kind, random); });
  std::ranges::generate(index, [&] { return random() % 2 == 0 ? shape.groups / 2 : random() % shape.groups; });
  std::vector<std::vector<Word>> terms(old.size());
  for (std::size_t i = 0; i < values.size(); ++i)
    terms[index[i / columns] * columns + i % columns].push_back(values[i]);
  for (std::size_t i = 0; accumulate && i < old.size(); ++i) terms[i].push_back(old[i]);
  std::vector<Word> expected(old.size());
  std::ranges::transform(terms, expected.begin(), [&](const auto& each) { return type.sum(each); });

  std::vector<ordito::kernels::Memory> lent;
  const auto lend = [](std::size_t bytes, void* user) {
    return (*static_cast<std::function<void*(std::size_t)>*>(user))(bytes);
  };
  std::function<void*(std::size_t)> allocate = [&](std::size_t bytes) {
    return lent.emplace_back(device.upload(Bytes(bytes, std::byte{0x55}))).get();
  };
  const ordito_call call{flags | (accumulate ? ORDITO_ACCUMULATE : 0) | (random() % 2 == 0 ? ORDITO_UNCHECKED : 0),
                         nullptr, random() % 2 == 0 ? +lend : nullptr, &allocate};
  const auto width = static_cast<std::int64_t>(columns);
  const Stored input(device, type.code, type.size, values, width, random() % 3 != 0);
  const Stored groups_of(device, wide_index ? ORDITO_INT64 : ORDITO_INT32, wide_index ? 8 : 4, index, 1, true);
  Stored sums(device, type.code, type.size, old, width, random() % 4 != 0);
  INFO("type ", type.code, ", draw ", static_cast<int>(kind), ", ", shape.rows, " x ", shape.columns, ", flags ",
       call.flags);
  REQUIRE(ordito_scatter(&input.array, &groups_of.array, &sums.array, &call) == ORDITO_OK);
  CHECK((sums.fetch() == expected));

  Stored total(device, type.code, type.size, {old[0]}, 1, true);
  REQUIRE(ordito_sum(&input.array, total.array.data, &call) == ORDITO_OK);
  if (accumulate) values.push_back(old[0]);
  CHECK(total.fetch()[0] == type.sum(values));
}

void check_sums(Device& device, std::uint32_t flags) {
  Random random(15);
  for (const Type& type : kTypes) {
    for (const Draw kind : {Draw::usual, Draw::ties, Draw::any, Draw::largest, Draw::least, Draw::special}) {
      for (const Shape shape : {Shape{0, 8, 3}, Shape{3, 1, 1}, Shape{900, 3, 200}, Shape{5000, 8, 900},
                                Shape{300, 64, 100}, Shape{9001, 1, 7000}})
        check_case(device, flags, type, kind, shape, random);
    }
    check_case(device, flags, type, Draw::usual, {200'000, 2, 3}, random);
  }
}

void check_refusals(Device& device, std::uint32_t flags) {
  const ordito_call call{flags | ORDITO_ACCUMULATE, nullptr, nullptr, nullptr};
  for (const Type& type : kTypes) {
    const Stored values(device, type.code, type.size, {1, 2, 3}, 1, true);
    const Stored index(device, ORDITO_INT64, 8, {0, Word{1} << 32, ~Word{0}}, 1, true);
    Stored sums(device, type.code, type.size, {7, 8}, 1, true);
    CHECK(ordito_scatter(&values.array, &index.array, &sums.array, &call) == ORDITO_BAD_INDEX);
    CHECK(std::string(ordito_last_error()) == "index 1 is 4294967296, but there are 2 groups");
    CHECK(sums.fetch() == std::vector<Word>{7, 8});
    const ordito_call overwriting{flags, nullptr, nullptr, nullptr};
    CHECK(ordito_scatter(&values.array, &index.array, &sums.array, &overwriting) == ORDITO_BAD_INDEX);
    CHECK(ordito_scatter(&sums.array, &index.array, &sums.array, &call) == ORDITO_BAD_ARGUMENT);
    CHECK(ordito_sum(&index.array, sums.array.data, &call) == ORDITO_BAD_ARGUMENT);
  }
}

}  // namespace

TEST_CASE("sums of every type are exact and rounded once") { check_sums(*ordito::kernels::open_cpu(), 0); }

TEST_CASE("the C interface names what it refuses, and loses nothing") {
  check_refusals(*ordito::kernels::open_cpu(), 0);
}

TEST_CASE("axes merge into rows and columns only where their strides allow") {
  using Sizes = std::vector<std::int64_t>;
  const auto merged = [](const Sizes& sizes, const Sizes& strides, int row_axes) {
    ordito_array out{};
    const int fits = ordito_merge_axes(static_cast<int>(sizes.size()), sizes.data(), strides.data(), row_axes, &out);
    return fits != 0 ? Sizes{out.rows, out.columns, out.row_stride, out.column_stride} : Sizes{};
  };
  CHECK(merged({2, 3, 1, 4}, {-20, 4, 9, 1}, 1) == Sizes{2, 12, -20, 1});
  CHECK(merged({2, 3, 4}, {20, 4, 1}, 2).empty());
  CHECK(merged({2, 4, 3}, {12, 1, 4}, 1).empty());
  CHECK(merged({4, 2, 3}, {1, 20, 4}, ORDITO_ANY_ORDER) == Sizes{2, 12, 20, 1});
  CHECK(merged({2, 3, 4}, {40, 5, 1}, ORDITO_ANY_ORDER).empty());
  CHECK(merged({2, 0, 4}, {40, 5, 1}, 1) == Sizes{2, 0, 40, 1});
  CHECK(merged({}, {}, 0) == Sizes{1, 1, 0, 1});
  CHECK(merged({}, {}, 1).empty());
}

TEST_CASE("a size past the limit has a status of its own") {
  float value = 1;
  const ordito_array repeated{&value, ORDITO_FLOAT32, 2'000'000'001, 1, 0, 0};
  CHECK(ordito_sum(&repeated, &value, nullptr) == ORDITO_PAST_LIMIT);
  const ordito_mesh mesh{&value, nullptr, 700'000'001, 0, ORDITO_FLOAT32};
  CHECK(ordito_area(&mesh, &value, nullptr) == ORDITO_PAST_LIMIT);
  CHECK(value == 1);
}

TEST_CASE("the C interface gives the same bits on a GPU" * doctest::test_suite("gpu")) {
  if (!has_gpu()) return;
  const auto gpu = ordito::kernels::open_cuda(0);
  check_sums(*gpu, ORDITO_ON_CUDA);
  check_refusals(*gpu, ORDITO_ON_CUDA);
}
