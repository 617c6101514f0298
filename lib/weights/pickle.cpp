#include "weights/pickle.h"

#include <map>

namespace ckpt {
namespace {

using strict_json::Malformed;
using strict_json::quote;
using Kind = Pickle::Kind;
using Object = Pickle::Object;
using Items = std::vector<const Object*>;

/// A tensor takes about 35 operations. Together these limits bound time and memory, however often a value is reused.
constexpr int64_t kMostOperations = 500'000;
constexpr size_t kMostTextBytes = 512;
constexpr size_t kMostArguments = 8;

constexpr std::string_view kOrderedDict = "collections.OrderedDict";

/// The operations of protocols 2 to 5 that plain data needs.
enum class Operation : uint8_t {
  kMark = '(',
  kEmptyTuple = ')',
  kStop = '.',
  kFloat = 'G',
  kInt32 = 'J',
  kUint8 = 'K',
  kUint16 = 'M',
  kNone = 'N',
  kPersistentId = 'Q',
  kReduce = 'R',
  kBytes = 'T',
  kShortBytes = 'U',
  kText = 'X',
  kEmptyList = ']',
  kAppend = 'a',
  kBuild = 'b',
  kGlobal = 'c',
  kAppends = 'e',
  kGet = 'h',
  kLongGet = 'j',
  kPut = 'q',
  kLongPut = 'r',
  kSetItem = 's',
  kTuple = 't',
  kSetItems = 'u',
  kEmptyDict = '}',
  kProtocol = 0x80,
  kTuple1 = 0x85,
  kTuple2 = 0x86,
  kTuple3 = 0x87,
  kTrue = 0x88,
  kFalse = 0x89,
  kLong = 0x8A,
  kShortText = 0x8C,
  kStackGlobal = 0x93,
  kMemoize = 0x94,
  kFrame = 0x95,
};

void require(bool condition) {
  if (!condition) throw Malformed("its pickle is damaged");
}

class Machine {
 public:
  Machine(ByteReader& bytes, Pickle::GlobalFilter allowed, std::deque<Object>& objects)
      : bytes_(bytes), allowed_(allowed), objects_(objects) {}

  const Object* run() {
    for (int64_t count = 0; count < kMostOperations; ++count) {
      apply(bytes_.number<Operation>());
      if (result_ != nullptr) return result_;
    }
    throw Malformed("its pickle is impossibly long");
  }

 private:
  void apply(Operation operation) {
    switch (operation) {
      case Operation::kStop:
        result_ = pop();
        return;
      case Operation::kProtocol:
        bytes_.take(1);
        return;
      case Operation::kFrame:
        bytes_.take(sizeof(uint64_t));
        return;
      case Operation::kMark:
        return marks_.push_back(stack_.size());
      case Operation::kNone:
        return push({});
      case Operation::kFalse:
        return push_integer(0);
      case Operation::kTrue:
        return push_integer(1);
      case Operation::kUint8:
        return push_integer(bytes_.number<uint8_t>());
      case Operation::kUint16:
        return push_integer(bytes_.number<uint16_t>());
      case Operation::kInt32:
        return push_integer(bytes_.number<int32_t>());
      case Operation::kLong:
        return push_long(bytes_.take(bytes_.number<uint8_t>()));
      case Operation::kFloat:
        bytes_.take(sizeof(double));
        return push({.kind = Kind::kOtherNumber});
      case Operation::kShortBytes:
      case Operation::kShortText:
        return push_text(bytes_.take(bytes_.number<uint8_t>()));
      case Operation::kBytes:
      case Operation::kText:
        return push_text(bytes_.take(bytes_.number<uint32_t>()));
      case Operation::kEmptyList:
      case Operation::kEmptyTuple:
        return push_sequence({});
      case Operation::kTuple1:
        return push_sequence(pop_items(1));
      case Operation::kTuple2:
        return push_sequence(pop_items(2));
      case Operation::kTuple3:
        return push_sequence(pop_items(3));
      case Operation::kTuple:
        return push_sequence(pop_marked());
      case Operation::kEmptyDict:
        return push({.kind = Kind::kDict});
      case Operation::kAppend:
        return extend(Kind::kSequence, pop_items(1));
      case Operation::kAppends:
        return extend(Kind::kSequence, pop_marked());
      case Operation::kSetItem:
        return extend(Kind::kDict, pop_items(2));
      case Operation::kSetItems:
        return extend(Kind::kDict, pop_marked());
      case Operation::kPut:
        return remember(bytes_.number<uint8_t>());
      case Operation::kLongPut:
        return remember(bytes_.number<uint32_t>());
      case Operation::kMemoize:
        return remember(static_cast<uint32_t>(memo_.size()));
      case Operation::kGet:
        return recall(bytes_.number<uint8_t>());
      case Operation::kLongGet:
        return recall(bytes_.number<uint32_t>());
      case Operation::kGlobal:
        push_line();
        push_line();
        return make_global();
      case Operation::kStackGlobal:
        return make_global();
      case Operation::kReduce:
        return make_call();
      case Operation::kPersistentId:
        return push({.kind = Kind::kPersistent, .items = pop_arguments()});
      case Operation::kBuild:
        pop();  // A state_dict's `_metadata`.
        return require(top()->kind == Kind::kDict);
    }
    throw Malformed("its pickle has the operation ", static_cast<int>(operation), ", which plain tensors do not need");
  }

  void push(Object object) { stack_.push_back(&objects_.emplace_back(std::move(object))); }
  void push_integer(int64_t value) { push({.kind = Kind::kInteger, .integer = value}); }
  void push_sequence(Items items) { push({.kind = Kind::kSequence, .items = std::move(items)}); }

  void push_long(std::string_view digits) {
    if (digits.empty()) return push_integer(0);
    if (digits.size() > sizeof(int64_t)) return push({.kind = Kind::kOtherNumber});
    int64_t value = (digits.back() & 0x80) != 0 ? -1 : 0;
    std::memcpy(&value, digits.data(), digits.size());
    push_integer(value);
  }

  void push_text(std::string_view text) {
    if (text.size() > kMostTextBytes) throw Malformed("its pickle holds a text too long to be a tensor's name");
    push({.kind = Kind::kText, .text = std::string(text)});
  }

  void push_line() {
    push_text(bytes_.take(bytes_.rest().find('\n')));
    bytes_.take(1);
  }

  Object* top() const {
    require(!stack_.empty());
    return stack_.back();
  }

  Object* pop() {
    Object* object = top();
    stack_.pop_back();
    return object;
  }

  const Object& pop(Kind kind) {
    require(top()->kind == kind);
    return *pop();
  }

  Items pop_items(size_t count) {
    require(count <= stack_.size());
    Items items(stack_.end() - static_cast<ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  Items pop_marked() {
    require(!marks_.empty() && marks_.back() <= stack_.size());
    const size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return pop_items(count);
  }

  Items pop_arguments() {
    require(top()->items.size() <= kMostArguments);
    return pop(Kind::kSequence).items;
  }

  void extend(Kind kind, const Items& items) {
    require(top()->kind == kind && (kind != Kind::kDict || items.size() % 2 == 0));
    top()->items.insert(top()->items.end(), items.begin(), items.end());
  }

  void remember(uint32_t key) { memo_[key] = top(); }

  void recall(uint32_t key) {
    require(memo_.contains(key));
    stack_.push_back(memo_[key]);
  }

  void make_global() {
    const std::string& last_part = pop(Kind::kText).text;
    const std::string name = pop(Kind::kText).text + '.' + last_part;
    if (name != kOrderedDict && !allowed_(name)) {
      throw Malformed("its pickle names ", quote(name), ", which plain tensors do not need");
    }
    push({.kind = Kind::kGlobal, .text = name});
  }

  void make_call() {
    const Items arguments = pop_arguments();
    const std::string& name = pop(Kind::kGlobal).text;
    if (name != kOrderedDict) return push({.kind = Kind::kCall, .text = name, .items = arguments});
    push({.kind = Kind::kDict});
    if (arguments.empty()) return;
    // Python 2 passes the items as a list of pairs.
    copied_pairs_ += std::ssize(arguments[0]->items);
    require(copied_pairs_ <= kMostOperations);
    for (const Object* pair : arguments[0]->items) {
      require(pair->items.size() == 2);
      extend(Kind::kDict, pair->items);
    }
  }

  ByteReader& bytes_;
  Pickle::GlobalFilter allowed_;
  std::deque<Object>& objects_;
  std::vector<Object*> stack_;
  std::vector<size_t> marks_;
  std::map<uint32_t, Object*> memo_;
  int64_t copied_pairs_ = 0;
  const Object* result_ = nullptr;
};

}  // namespace

Pickle::Pickle(ByteReader& bytes, GlobalFilter allowed) : root_(Machine(bytes, allowed, objects_).run()) {}

}  // namespace ckpt
