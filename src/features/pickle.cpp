#include "features/pickle.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

namespace shape::features {
namespace {

// No opcode stores more than a few words, so this also bounds nesting, the stack and the memo.
constexpr int kMostOpcodes = 1'000'000;
// The memo can repeat a text for two bytes a time.
constexpr uint32_t kMostTextBytes = 4096;

/// Named as in Python's pickletools.
enum class Opcode : uint8_t {
  proto = 0x80,
  stop = '.',
  mark = '(',
  none = 'N',
  newtrue = 0x88,
  newfalse = 0x89,
  binint = 'J',
  binint1 = 'K',
  binint2 = 'M',
  long1 = 0x8a,
  binunicode = 'X',
  binstring = 'T',
  short_binstring = 'U',
  global = 'c',
  empty_tuple = ')',
  tuple = 't',
  tuple1 = 0x85,
  tuple2 = 0x86,
  tuple3 = 0x87,
  empty_list = ']',
  append = 'a',
  appends = 'e',
  empty_dict = '}',
  setitem = 's',
  setitems = 'u',
  binput = 'q',
  long_binput = 'r',
  binget = 'h',
  long_binget = 'j',
  binpersid = 'Q',
  reduce = 'R',
  build = 'b',
};

constexpr std::array<std::pair<std::string_view, std::string_view>, 8> kKnownGlobals = {{
    {"collections", "OrderedDict"},
    {"torch", "DoubleStorage"},
    {"torch", "FloatStorage"},
    {"torch", "IntStorage"},
    {"torch", "LongStorage"},
    {"torch._utils", "_rebuild_parameter"},
    {"torch._utils", "_rebuild_tensor"},
    {"torch._utils", "_rebuild_tensor_v2"},
}};

void require(bool condition) {
  if (!condition) throw InputError("its pickle is not that of a dictionary of tensors");
}

}  // namespace

const Pickle::Value& Pickle::Value::as(Kind expected) const {
  require(kind == expected);
  return *this;
}

const Pickle::Value& Pickle::Value::item(size_t index, Kind expected) const {
  require(index < items.size());
  return items[index]->as(expected);
}

class Pickle::Machine {
 public:
  Machine(ByteReader& bytes, std::deque<Value>& values) : bytes_(bytes), values_(values) {}

  const Value* run() {
    for (int count = 0; count < kMostOpcodes; ++count) {
      const Opcode opcode{bytes_.read<uint8_t>()};
      if (opcode == Opcode::stop) return &top();
      step(opcode);
    }
    throw InputError("its pickle is over the limit of {} opcodes", kMostOpcodes);
  }

 private:
  using Items = std::vector<const Value*>;

  void step(Opcode opcode) {
    switch (opcode) {
      case Opcode::proto:
        return require(bytes_.read<uint8_t>() == 2);
      case Opcode::mark:
        return marks_.push_back(stack_.size());
      case Opcode::none:
        return push({});
      case Opcode::newtrue:
      case Opcode::newfalse:
        return push({Kind::integer, opcode == Opcode::newtrue});
      case Opcode::binint:
        return push({Kind::integer, bytes_.read<int32_t>()});
      case Opcode::binint1:
        return push({Kind::integer, bytes_.read<uint8_t>()});
      case Opcode::binint2:
        return push({Kind::integer, bytes_.read<uint16_t>()});
      case Opcode::long1:
        return push_long(bytes_.take(bytes_.read<uint8_t>()));
      case Opcode::binunicode:
      case Opcode::binstring:
        return push_text(bytes_.read<uint32_t>());
      case Opcode::short_binstring:
        return push_text(bytes_.read<uint8_t>());
      case Opcode::global:
        return push_global();
      case Opcode::empty_tuple:
      case Opcode::empty_list:
        return push({Kind::sequence});
      case Opcode::tuple:
        return push({.kind = Kind::sequence, .items = pop_to_mark()});
      case Opcode::tuple1:
      case Opcode::tuple2:
      case Opcode::tuple3:
        return push({.kind = Kind::sequence, .items = pop(int(opcode) - int(Opcode::tuple1) + 1)});
      case Opcode::append:
        return extend(Kind::sequence, pop(1));
      case Opcode::appends:
        return extend(Kind::sequence, pop_to_mark());
      case Opcode::empty_dict:
        return push({Kind::dictionary});
      case Opcode::setitem:
        return extend(Kind::dictionary, pop(2));
      case Opcode::setitems:
        return extend(Kind::dictionary, pop_to_mark());
      case Opcode::binput:
        return remember(bytes_.read<uint8_t>());
      case Opcode::long_binput:
        return remember(bytes_.read<uint32_t>());
      case Opcode::binget:
        return recall(bytes_.read<uint8_t>());
      case Opcode::long_binget:
        return recall(bytes_.read<uint32_t>());
      case Opcode::binpersid:
        return push({.kind = Kind::persistent, .items = fields(*pop(1)[0])});
      case Opcode::reduce:
        return push_call(pop(2));
      case Opcode::build:
        pop(1);  // a state_dict's `_metadata`, which holds only version numbers
        return;
      default:
        throw InputError("its pickle has the unexpected opcode {:#04x}", int(opcode));
    }
  }

  /// Tuples that get copied are short, so that a small file cannot fill the memory.
  static const Items& fields(const Value& tuple) {
    require(tuple.as(Kind::sequence).items.size() <= 8);
    return tuple.items;
  }

  void push(Value value) { stack_.push_back(&values_.emplace_back(std::move(value))); }

  void push_long(std::string_view digits) {
    int64_t number = !digits.empty() && (digits.back() & 0x80) != 0 ? -1 : 0;
    require(digits.size() <= sizeof number);
    std::memcpy(&number, digits.data(), digits.size());
    push({Kind::integer, number});
  }

  void push_text(uint32_t size) {
    if (size > kMostTextBytes) {
      throw InputError("its pickle has a string over the limit of {} bytes", kMostTextBytes);
    }
    push({.kind = Kind::text, .text = bytes_.take(size)});
  }

  void push_global() {
    const std::string_view module = bytes_.line();
    const std::string_view name = bytes_.line();
    if (std::ranges::count(kKnownGlobals, std::pair(module, name)) == 0) {
      throw InputError("it asks for {:?}, which float32 weights do not need",
                       fmt::format("{}.{}", module.substr(0, 40), name.substr(0, 40)));
    }
    push({.kind = Kind::global, .text = name});
  }

  void push_call(const Items& call) {
    const std::string_view function = call[0]->as(Kind::global).text;
    const Items& arguments = fields(*call[1]);
    if (function != "OrderedDict") return push({Kind::call, 0, function, arguments});
    push({Kind::dictionary});
    if (arguments.empty()) return;
    // Python 2 passes the entries as a list of pairs, and to one dictionary only.
    for (const Value* pair : arguments[0]->as(Kind::sequence).items) {
      require(++pairs_ <= values_.size());
      extend(Kind::dictionary, fields(*pair));
    }
  }

  Value& top() {
    require(!stack_.empty());
    return *stack_.back();
  }

  Items pop(size_t count) {
    require(count <= stack_.size());
    Items items(stack_.end() - count, stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  Items pop_to_mark() {
    require(!marks_.empty() && marks_.back() <= stack_.size());
    const size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return pop(count);
  }

  void extend(Kind kind, const Items& items) {
    require(top().kind == kind && (kind != Kind::dictionary || items.size() % 2 == 0));
    top().items.insert(top().items.end(), items.begin(), items.end());
  }

  void remember(uint32_t slot) { memo_[slot] = &top(); }

  void recall(uint32_t slot) {
    require(memo_.contains(slot));
    stack_.push_back(memo_[slot]);
  }

  ByteReader& bytes_;
  std::deque<Value>& values_;
  std::vector<Value*> stack_;
  std::vector<size_t> marks_;
  std::map<uint32_t, Value*> memo_;
  size_t pairs_ = 0;
};

Pickle::Pickle(ByteReader& bytes) : root_(Machine(bytes, values_).run()) {}

}  // namespace shape::features
