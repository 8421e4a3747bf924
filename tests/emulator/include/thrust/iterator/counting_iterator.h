// Stands in for the part of Thrust's header that cuda/ uses.
#pragma once

#include <cstdint>

namespace thrust {

struct CountingIterator {
  int64_t first;

  int64_t operator[](int64_t at) const { return first + at; }
};

inline CountingIterator make_counting_iterator(int64_t first) {
  return {first};
}

}  // namespace thrust
