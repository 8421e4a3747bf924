// Stands in for the part of Thrust's header that cuda/ uses.
#pragma once

#include <cstdint>

namespace thrust {

template <class Iterator, class Function>
struct TransformIterator {
  Iterator inner;
  Function function;

  auto operator[](int64_t at) const { return function(inner[at]); }
};

template <class Iterator, class Function>
TransformIterator<Iterator, Function> make_transform_iterator(Iterator inner, Function function) {
  return {inner, function};
}

}  // namespace thrust
