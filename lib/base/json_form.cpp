#include "base/json_form.hpp"

namespace ordito {

void JsonForm::add(const std::string& key, Json value) {
  // Appended directly: an ordered object would search all earlier keys for each.
  object_.get_ref<Json::object_t&>().emplace_back(varies_ && way_ == Way::write_with_marks ? kVaryingKey + key : key,
                                                  std::move(value));
}

void JsonForm::others(Members<std::string>& members, std::initializer_list<std::string_view> known) {
  if (way_ != Way::read) {
    for (const auto& [key, text] : members) add(key, text);
    return;
  }
  for (const auto& [key, value] : object_.get_ref<Json::object_t&>()) {
    if (value.is_string() && std::find(known.begin(), known.end(), key) == known.end())
      members.emplace_back(key, value);
  }
}

void JsonForm::status(Status& status) {
  derived("passed", status == Status::passed);
  (*this)("status", status);
}

}  // namespace ordito
