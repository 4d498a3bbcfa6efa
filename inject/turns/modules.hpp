// The program and its libraries, as they are loaded.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <string>
#include <string_view>

#include "interpose/objects.hpp"
#include "turns/entries.hpp"

namespace ordito::turns {

class Module {
 public:
  /// It stays loaded from then on. Code that was generated has one without a file.
  [[nodiscard]] static Module& of(const void* address);
  /// Without its entries, and good only for now. It does not wait for a thread that is loading a library.
  [[nodiscard]] static std::unique_ptr<Module> glimpse(const void* address);
  /// Null if it has not been asked for.
  [[nodiscard]] static Module* known(const void* address);

  /// A runtime's function, as the module's own reference would find it without us; else null. A wheel brings a runtime
  /// of its own, which is out of the sight of RTLD_NEXT.
  [[nodiscard]] void* entry(Entry which) const { return entries_[static_cast<std::size_t>(which)]; }
  /// Among its constants.
  [[nodiscard]] bool has_text(std::string_view text) const;
  [[nodiscard]] std::string_view name() const { return std::string_view(path).substr(path.rfind('/') + 1); }
  [[nodiscard]] bool has(const void* address) const {
    return reinterpret_cast<std::uintptr_t>(address) - begin_ < size_;
  }

  std::string path = "generated code";
  std::uintptr_t base = 0;
  interpose::Segments segments;
  std::atomic<bool> takes_turns = false;      ///< Its mutexes and atomics do, since one of its regions does.
  std::array<std::atomic<int>, 3> is_safe{};  ///< For each kind of region: 1 or -1, once its imports have been read.

 private:
  void find_entries();

  bool is_program_ = false;
  std::uintptr_t begin_ = 0;
  std::uintptr_t size_ = 0;
  std::array<void*, kEntries.size()> entries_{};
  Module* next_ = nullptr;
};

/// The module through which a call from `caller` reaches its runtime.
[[nodiscard]] const Module& scope_of(const void* caller, Entry wanted);
/// What a call reaches that left no caller to see, as one at the end of a function does.
void note_scope(const Module& module);

/// In a replacement: the function that `scope` would have had, with the replacement's type.
#define ORDITO_ENTRY(scope, name, ...) reinterpret_cast<__VA_ARGS__>((scope).entry(ordito::turns::Entry::name))
#define ORDITO_REAL_IN(scope, name) ORDITO_ENTRY(scope, name, decltype(&replaced_##name))
#define ORDITO_SCOPE(name) ordito::turns::scope_of(__builtin_return_address(0), ordito::turns::Entry::name)

}  // namespace ordito::turns
