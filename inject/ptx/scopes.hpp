// Inline assembly declares its own registers and labels in braces, under names that anything else may have too.
#pragma once

#include <functional>

#include "ptx/statement.hpp"

namespace ordito::ptx {

/// Renames what is declared in inner scopes, and what hides a name that `is_taken`. A name then means one thing.
void make_names_unique(std::vector<Statement>& body, const std::function<bool(const std::string&)>& is_taken);

/// `new_name` gives null for a name that stays. Says whether any changed.
bool rename(Statement& statement, const std::function<const std::string*(std::string_view)>& new_name);

}  // namespace ordito::ptx
