#pragma once

#include <deque>
#include <string_view>
#include <vector>

#include "features/byte_reader.hpp"

namespace shape::features {

/// One of Python's pickles, in protocol 2, as inert data: calls are written down and never made.
/// Whatever torch.save does not write for a dictionary of tensors is an InputError.
class Pickle {
 public:
  enum class Kind { none, integer, text, global, sequence, dictionary, call, persistent };

  struct Value {
    Kind kind = Kind::none;
    int64_t number = 0;
    std::string_view text;  ///< also a global's name, or that of a call's function
    /// Also a call's arguments, a persistent id's fields, or keys and values in turn.
    std::vector<const Value*> items;

    const Value& as(Kind expected) const;
    const Value& item(size_t index, Kind expected) const;
  };

  /// Reads one pickle. The bytes must outlive it.
  explicit Pickle(ByteReader& bytes);
  Pickle(const Pickle&) = delete;

  const Value& root() const { return *root_; }

 private:
  class Machine;

  std::deque<Value> values_;  ///< owned here, as values may refer to one another in any way
  const Value* root_;
};

}  // namespace shape::features
