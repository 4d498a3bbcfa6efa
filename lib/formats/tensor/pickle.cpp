#include "formats/tensor/pickle.hpp"

#include "formats/tensor/joblib.hpp"

namespace ordito::formats {
namespace {

using Items = std::vector<Pickled*>;

/// The opcodes, by the names that Python's pickletools gives them.
// clang-format off
enum Opcode : unsigned char {
  kMark = '(', kEmptyTuple = ')', kStop = '.', kPop = '0', kPopMark = '1', kDup = '2', kBinBytes = 'B',
  kShortBinBytes = 'C', kBinFloat = 'G', kBinInt = 'J', kBinInt1 = 'K', kBinInt2 = 'M', kNone = 'N', kBinPersId = 'Q',
  kReduce = 'R', kBinString = 'T', kShortBinString = 'U', kBinUnicode = 'X', kEmptyList = ']', kAppend = 'a',
  kBuild = 'b', kGlobal = 'c', kAppends = 'e', kBinGet = 'h', kLongBinGet = 'j', kBinPut = 'q', kLongBinPut = 'r',
  kSetItem = 's', kTuple = 't', kSetItems = 'u', kEmptyDict = '}', kProto = 0x80, kNewObj, kTuple1 = 0x85, kTuple2,
  kTuple3, kNewTrue, kNewFalse, kLong1, kLong4, kShortBinUnicode, kBinUnicode8, kBinBytes8, kEmptySet, kAddItems,
  kFrozenSet, kNewObjEx, kStackGlobal, kMemoize, kFrame, kByteArray8,
};
// clang-format on

class Machine {
 public:
  Machine(std::string_view& rest, Unpickler& owner) : rest_(rest), size_(rest.size()), owner_(owner) {}

  const Pickled& run() {
    for (Opcode code{}; (code = static_cast<Opcode>(number(1))) != kStop;) {
      if (!push_value(code) && !combine(code) && !arrange(code))
        throw Unsupported(fmt::format("byte {} of the pickle is no opcode that is read", size_ - rest_.size() - 1));
    }
    if (stack_.size() != 1) damaged();
    return top();
  }

 private:
  [[noreturn]] void damaged() const { fail("the pickle is damaged at byte {}", size_ - rest_.size() - 1); }

  std::string_view take(std::size_t size) {
    if (size > rest_.size())
      fail("the pickle is truncated: what starts at byte {} runs past its end", size_ - rest_.size());
    return std::exchange(rest_, rest_.substr(size)).substr(0, size);
  }

  std::uint64_t number(std::size_t size) {
    std::uint64_t value = 0;
    std::memcpy(&value, take(size).data(), size);
    return value;
  }

  std::string_view line() {
    const std::string_view text = take(rest_.find('\n'));
    take(1);
    return text;
  }

  bool push(Pickled object) {
    stack_.push_back(owner_.add(std::move(object)));
    return true;
  }
  bool push(Pickled::Kind kind, Items items) { return push({.kind = kind, .items = std::move(items)}); }
  bool push_whole(std::int64_t value) { return push({Pickled::Kind::whole, value}); }
  /// The small values that every array's header repeats are stored once.
  bool push_small(Pickled::Kind kind, std::int64_t value) {
    Pickled*& known = small_[{kind, value}];
    if (known == nullptr) known = owner_.add({kind, value});
    owner_.count_use();
    stack_.push_back(known);
    return true;
  }
  bool push_counted(Pickled::Kind kind, std::size_t count_size) {
    return push({.kind = kind, .text = take(number(count_size))});
  }

  bool push_long(std::string_view digits) {
    if (digits.size() > sizeof(std::int64_t)) return push({.kind = Pickled::Kind::long_whole, .text = digits});
    std::int64_t value = !digits.empty() && (digits.back() & 0x80) != 0 ? -1 : 0;
    std::memcpy(&value, digits.data(), digits.size());
    return push_whole(value);
  }

  bool push_global(std::string_view module, std::string_view name) {
    return push({.kind = Pickled::Kind::global,
                 .text = name,
                 .state = owner_.add({.kind = Pickled::Kind::text, .text = module})});
  }

  Pickled& top() {
    if (stack_.size() <= (marks_.empty() ? 0 : marks_.back())) damaged();
    return *stack_.back();
  }

  Items pop(std::size_t count) {
    if (stack_.size() < count + (marks_.empty() ? 0 : marks_.back())) damaged();
    Items items(stack_.end() - static_cast<std::ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  Items pop_to_mark() {
    if (marks_.empty()) damaged();
    Items items = pop(stack_.size() - marks_.back());
    marks_.pop_back();
    return items;
  }

  bool add(const Items& more, Items Pickled::*place) {
    Pickled& target = top();
    const bool is_mapping = place == &Pickled::entries;
    const bool fits = is_mapping ? target.kind == Pickled::Kind::dict
                                 : target.kind == Pickled::Kind::list || target.kind == Pickled::Kind::set;
    if ((!fits && target.kind != Pickled::Kind::call) || (is_mapping && more.size() % 2 != 0)) damaged();
    (target.*place).insert((target.*place).end(), more.begin(), more.end());
    return true;
  }

  // clang-format off
  bool push_value(Opcode code) {
    switch (code) {
      case kNone: return push_small(Pickled::Kind::none, 0);
      case kNewTrue: case kNewFalse: return push_small(Pickled::Kind::truth, code == kNewTrue ? 1 : 0);
      case kBinInt1: return push_small(Pickled::Kind::whole, static_cast<std::int64_t>(number(1)));
      case kBinInt2: return push_whole(static_cast<std::int64_t>(number(2)));
      case kBinInt: return push_whole(static_cast<std::int32_t>(number(4)));
      case kLong1: return push_long(take(number(1)));
      case kLong4: return push_long(take(number(4)));
      case kBinFloat: return push({Pickled::Kind::real, load<std::int64_t>(take(8).data(), std::endian::big)});
      case kShortBinUnicode: case kShortBinString: return push_counted(Pickled::Kind::text, 1);
      case kBinUnicode: case kBinString: return push_counted(Pickled::Kind::text, 4);
      case kBinUnicode8: return push_counted(Pickled::Kind::text, 8);
      case kShortBinBytes: return push_counted(Pickled::Kind::bytes, 1);
      case kBinBytes: return push_counted(Pickled::Kind::bytes, 4);
      case kBinBytes8: case kByteArray8: return push_counted(Pickled::Kind::bytes, 8);
      case kEmptyTuple: return push({Pickled::Kind::tuple});
      case kEmptyList: return push({Pickled::Kind::list});
      case kEmptySet: return push({Pickled::Kind::set});
      case kEmptyDict: return push({Pickled::Kind::dict});
      case kGlobal: { const std::string_view module = line(); return push_global(module, line()); }
      default: return false;
    }
  }

  bool combine(Opcode code) {
    switch (code) {
      case kTuple1: case kTuple2: case kTuple3: return push(Pickled::Kind::tuple, pop(code - kTuple1 + 1));
      case kTuple: return push(Pickled::Kind::tuple, pop_to_mark());
      case kFrozenSet: return push(Pickled::Kind::set, pop_to_mark());
      case kReduce: case kNewObj: return push(Pickled::Kind::call, pop(2));
      case kNewObjEx: return push(Pickled::Kind::call, pop(3));
      case kBinPersId: return push({.kind = Pickled::Kind::reference, .state = pop(1)[0]});
      case kAppend: return add(pop(1), &Pickled::items);
      case kAppends: case kAddItems: return add(pop_to_mark(), &Pickled::items);
      case kSetItem: return add(pop(2), &Pickled::entries);
      case kSetItems: return add(pop_to_mark(), &Pickled::entries);
      case kStackGlobal: { const Items names = pop(2); return push_global(names[0]->text, names[1]->text); }
      case kBuild: return build(pop(1)[0]);
      default: return false;
    }
  }

  bool arrange(Opcode code) {
    switch (code) {
      case kProto: take(1); break;
      case kFrame: take(8); break;
      case kMark: marks_.push_back(stack_.size()); break;
      case kPop: pop(1); break;
      case kPopMark: pop_to_mark(); break;
      case kDup: stack_.push_back(&top()); break;
      case kMemoize: remember(memo_.size()); break;
      case kBinPut: case kLongBinPut: remember(number(code == kBinPut ? 1 : 4)); break;
      case kBinGet: case kLongBinGet: recall(number(code == kBinGet ? 1 : 4)); break;
      default: return false;
    }
    return true;
  }
  // clang-format on

  bool build(Pickled* state) {
    if (top().kind != Pickled::Kind::call || top().state != nullptr)
      throw Unsupported("the pickle sets the state of something twice, or of no object");
    top().state = state;
    take_joblib_array(top(), rest_, owner_);
    return true;
  }

  /// Writers count their keys up, so none is past the number of bytes that were read.
  void remember(std::size_t key) {
    if (key > size_ - rest_.size()) throw Unsupported("the pickle's memo has a key that no writer gives");
    memo_.resize(std::max(memo_.size(), key + 1));
    memo_[key] = &top();
  }

  void recall(std::uint64_t key) {
    if (key >= memo_.size() || memo_[key] == nullptr) damaged();
    stack_.push_back(memo_[key]);
  }

  std::string_view& rest_;
  std::size_t size_;
  Unpickler& owner_;
  Items stack_;
  std::vector<std::size_t> marks_;
  std::deque<Pickled*> memo_;
  std::map<std::pair<Pickled::Kind, std::int64_t>, Pickled*> small_;
};

}  // namespace

std::string Pickled::full_name() const {
  constexpr std::size_t kLongest = 500;
  const Pickled& named = kind == Pickled::Kind::call ? *items[0] : *this;
  if (named.kind != Pickled::Kind::global) return "";
  const std::string_view module = named.state->text;
  if (module.size() + named.text.size() > kLongest) fail("a name in the pickle is past the limit of 500 bytes");
  // Protocol 2 keeps the names of Python 2, and NumPy 2 has renamed its core.
  if (module.starts_with("numpy._core")) return fmt::format("numpy.core{}.{}", module.substr(11), named.text);
  return fmt::format("{}.{}", module == "__builtin__" ? "builtins" : module, named.text);
}

const Pickled& Unpickler::load(std::string_view& bytes) {
  constexpr int kDeepest = 8;
  if (++depth_ > kDeepest) fail("pickles are nested past the limit of 8 levels");
  const Pickled& object = Machine(bytes, *this).run();
  --depth_;
  return object;
}

void Unpickler::count_use() {
  allowance_.take(sizeof(Pickled) / 2);
  ++uses_;
}

Pickled* Unpickler::add(Pickled object) {
  count_use();
  return &objects_.emplace_back(std::move(object));
}

}  // namespace ordito::formats
