#include <doctest/doctest.h>
#include <fmt/format.h>  // It has a function `compare`, so it must precede the directive below.

#include "base/digest.hpp"
#include "compare/compare.hpp"

using namespace ordito;
using compare::Kind;

namespace {

template <class T>
Content tensor(Scalar type, const std::vector<T>& values) {
  const Bytes bytes = Bytes::owning(std::string(bytes_of(values)));
  return {"", bytes, Tensor{bytes, bytes.view(), type, {values.size()}}};
}

Content floats(const std::vector<float>& values) { return tensor(Scalar::f32, values); }
Content text(const char* words) { return {"", Bytes::owning(words), Text{}}; }
Content opaque(const char* bytes) { return {"", Bytes::owning(bytes), Opaque{}}; }

Content table(const std::vector<double>& values) {
  Table rows;
  rows.column("mass", Precision::float64).values = values;
  rows.finish(values.size());
  return {"", {}, rows};
}

Content parts_of(const std::vector<std::string>& names, std::vector<Content> contents) {
  for (std::size_t i = 0; i < names.size(); ++i) contents[i].name = names[i];
  return {"", {}, Parts{std::move(contents)}};
}

Content checkpoint(const Content& weights, const char* step = "step 3") {
  const Content layers = parts_of({"bias", "weights"}, {floats({5}), weights});
  return parts_of({"layers", "note", "blob"}, {layers, text(step), opaque("same")});
}

compare::Comparison between(Content a, Content b) { return compare::compare_contents(a, b, {}); }

}  // namespace

TEST_CASE("a 64-bit integer keeps every digit") {
  const auto result = between(tensor<std::int64_t>(Scalar::i64, {7, 9007199254740993}),
                              tensor<std::int64_t>(Scalar::i64, {7, 9007199254740992}));
  CHECK(result.kind == Kind::changed);
  CHECK(result.first == "element [1]: 9007199254740993 against 9007199254740992");
  CHECK(between(tensor<std::int64_t>(Scalar::i64, {9007199254740993}),
                tensor<std::int64_t>(Scalar::i64, {9007199254740993}))
            .kind == Kind::metadata);
}

TEST_CASE("a whole is as different as its parts, and says which part") {
  const Content original = checkpoint(floats({1, 2}));
  CHECK(between(original, original).kind == Kind::metadata);
  CHECK(between(original, checkpoint(floats({1, 2.000001F}))).kind == Kind::noise);
  CHECK(between(original, checkpoint(floats({1, 3}))).first == "'layers/weights': element [1]: 2 against 3");
  CHECK(between(original, checkpoint(floats({1, 2}), "step 4")).kind == Kind::changed);
  CHECK(between(original, checkpoint(text("1 2"))).kind == Kind::changed);
}

TEST_CASE("parts are paired by name") {
  const auto parts = [](const char* first, const char* second) {
    return parts_of({first, second}, {text(first), text(second)});
  };
  CHECK(between(parts("a", "b"), parts("b", "a")).kind == Kind::metadata);
  const auto found = between(parts("a", "a"), parts("a", "b")).parts;
  REQUIRE(found.size() == 2);
  CHECK(found[0].name + ": " + found[0].first == "a: only the first has it");
  CHECK(found[1].name + ": " + found[1].first == "b: only the second has it");
}

TEST_CASE("the rows of a table may come in any order") {
  CHECK(between(table({1, 2, 3}), table({3, 1, 2})).kind == Kind::reordered);
  CHECK(between(table({1, 2, 3}), table({3, 1, 4})).kind == Kind::changed);
}
