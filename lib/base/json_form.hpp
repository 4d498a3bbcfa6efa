// One list of a struct's keys serves to write it as JSON and to read it back:
//
//   void map_json(JsonForm& form, Point& point) { form("x", point.x); ... }
//
// in the struct's own namespace. Enums go by name, floats as `json_float` writes them, and an empty optional is no key.
#pragma once

#include <map>
#include <vector>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/seed.hpp"
#include "base/status.hpp"

namespace ordito {

/// An object's members, in order.
template <class T>
using Members = std::vector<std::pair<std::string, T>>;

/// Starts the key of a value that may rightly be another next time. No name that comes from a user has it.
constexpr char kVaryingKey = '\0';

class JsonForm {
 public:
  enum class Way { read, write, write_with_marks };

  /// Reading leaves `value` as it is if the key is absent.
  template <class T>
  void operator()(const std::string& key, T& value) {
    if (way_ != Way::read) {
      add(key, encode(value, way_));
    } else if (object_.contains(key)) {
      decode(object_[key], value);
    }
  }

  template <class T>
  void operator()(const std::string& key, std::optional<T>& value) {
    if (way_ == Way::read && object_.contains(key)) value.emplace();
    if (value) (*this)(key, *value);
  }

  /// For a key that a verdict depends on.
  template <class T>
  void required(const std::string& key, T& value) {
    if (way_ == Way::read && !object_.contains(key)) fail("it lacks the key '{}'", key);
    (*this)(key, value);
  }

  /// For a key that follows from the others, and is not read.
  template <class T>
  void derived(const std::string& key, T value) {
    if (way_ != Way::read) (*this)(key, value);
  }

  /// No key for false, zero or empty.
  template <class T>
  void unless_empty(const std::string& key, T& value) {
    bool is_empty = false;
    if constexpr (std::is_arithmetic_v<T>) {
      is_empty = value == T{};
    } else {
      is_empty = value.empty();
    }
    if (way_ == Way::read || !is_empty) (*this)(key, value);
  }

  /// Keys of this same object that come and go together, as `telltale` does.
  template <class T>
  void inlined(const char* telltale, std::optional<T>& group) {
    if (way_ == Way::read && object_.contains(telltale)) group.emplace();
    if (group) map_json(*this, *group);
  }

  /// Every text whose key is not among `known`.
  void others(Members<std::string>& members, std::initializer_list<std::string_view> known);

  /// "passed" and "status".
  void status(Status& status);

  /// Whether the keys from here on may rightly be others next time.
  void varies(bool varies) { varies_ = varies; }

  template <class T>
  void varying(const std::string& key, T& value) {
    const bool outer = std::exchange(varies_, true);
    (*this)(key, value);
    varies_ = outer;
  }

  template <class T>
  [[nodiscard]] static Json encode(T& value, Way way);
  template <class T>
  static void decode(Json& json, T& value);

 private:
  JsonForm(Json& object, Way way) : object_(object), way_(way) {}

  void add(const std::string& key, Json value);

  Json& object_;
  Way way_;
  bool varies_ = false;
};

template <class T>
concept HasJsonForm = requires(JsonForm& form, T& value) {
  map_json(form, value);
};
template <class T>
concept HasKeys = requires(T& value) {
  value.begin()->second;
};
template <class T>
concept IsList = requires(T& value) {
  value.emplace_back();
};

template <class T>
Json JsonForm::encode(T& value, Way way) {
  Json json = IsList<T> && !HasKeys<T> ? Json::array() : Json::object();
  if constexpr (HasJsonForm<T>) {
    JsonForm form(json, way);
    map_json(form, value);
  } else if constexpr (Named<T>) {
    json = name_of(value);
  } else if constexpr (std::is_same_v<T, Seed>) {
    json = value.value ? Json(*value.value) : Json(-1);
  } else if constexpr (std::is_floating_point_v<T>) {
    json = std::is_same_v<T, float> ? json_float(static_cast<float>(value)) : json_double(value);
  } else if constexpr (HasKeys<T>) {
    for (auto& [key, member] : value) JsonForm(json, way).add(key, encode(member, way));
  } else if constexpr (IsList<T> && !std::is_same_v<T, Json>) {
    for (auto& item : value) json.push_back(encode(item, way));
  } else {
    json = value;
  }
  return json;
}

template <class T>
void JsonForm::decode(Json& json, T& value) {
  if constexpr (HasJsonForm<T>) {
    static_cast<void>(json.get_ref<Json::object_t&>());  // Throws for anything else.
    JsonForm form(json, Way::read);
    map_json(form, value);
  } else if constexpr (Named<T>) {
    const std::optional<T> named = value_named<T>(json.get<std::string>());
    if (!named) fail("it has the unknown word {}", json_text(json).substr(0, 40));
    value = *named;
  } else if constexpr (std::is_same_v<T, Seed>) {
    value = json.get<double>() < 0 ? Seed{} : Seed{json.get<std::uint64_t>()};
  } else if constexpr (std::is_floating_point_v<T>) {
    value = static_cast<T>(double_in(json));
  } else if constexpr (HasKeys<T>) {
    value.clear();
    for (auto& [key, member] : json.get_ref<Json::object_t&>())
      decode(member, value.insert(value.end(), {key, {}})->second);
  } else if constexpr (IsList<T> && !std::is_same_v<T, Json>) {
    value.clear();
    for (Json& item : json.get_ref<Json::array_t&>()) decode(item, value.emplace_back());
  } else {
    value = json.get<T>();
  }
}

template <class T>
[[nodiscard]] Json json_of(T value, JsonForm::Way way = JsonForm::Way::write) {
  return JsonForm::encode(value, way);
}

/// Throws an Error if a required key is absent or a key has the wrong type.
template <class T>
[[nodiscard]] T from_json(Json json) {
  T value{};
  try {
    at_place("not a whole ordito report", [&] { JsonForm::decode(json, value); });
  } catch (const Json::exception& error) {
    fail("not a whole ordito report: {}", json_fault(error));
  }
  return value;
}

/// Adds "NAME was X, and is Y" to `changes`, unless a saved report would show the two alike.
template <class T>
void note_change(std::vector<std::string>& changes, const char* name, const T& before, const T& now) {
  const std::string was = json_text(json_of(before));
  const std::string is = json_text(json_of(now));
  if (was != is) changes.push_back(fmt::format("{} was {}, and is {}", name, was, is));
}

}  // namespace ordito
