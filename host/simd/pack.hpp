// Sixteen floats in as many vector registers as that takes. A narrower register would repeat the
// loops and look-ups around it. kernels.hpp explains the unnamed namespace.
#pragma once

#include <cstring>

#include "host/network/layout.hpp"

namespace dagpool {
namespace {  // NOLINT(cert-dcl59-cpp,google-build-namespaces)

#define DAGPOOL_INLINE __attribute__((always_inline)) inline

template <int kLanes>
struct FloatRegister {
  // GCC drops the attribute from a `using` that depends on a template parameter.
  typedef float Type __attribute__((vector_size(4 * kLanes)));  // NOLINT(modernize-use-using)

  DAGPOOL_INLINE static Type load(const float* from) {
    Type value;
    std::memcpy(&value, from, sizeof value);
    return value;
  }
  DAGPOOL_INLINE static void store(float* to, Type value) { std::memcpy(to, &value, sizeof value); }
  DAGPOOL_INLINE static Type splat(float value) { return value - Type{}; }

  DAGPOOL_INLINE static Type leaky(Type x, float slope) {
    const Type scaled = x * slope;
    return scaled > x ? scaled : x;
  }
  // Of the activation, from its output.
  DAGPOOL_INLINE static Type derivative(Type output, Activation activation) {
    if (activation.is_tanh) return 1.0F - output * output;
    return output > Type{} ? splat(1) : splat(activation.slope);
  }
};

template <int kLanes>
struct FloatPack {
  using Register = FloatRegister<kLanes>;
  using Part = typename Register::Type;
  static constexpr int kParts = kWidthStep / kLanes;

  // The pack whose part i is make(i).
  template <class Make>
  DAGPOOL_INLINE static FloatPack of(const Make& make) {
    FloatPack pack;
#pragma GCC unroll 4
    for (int at = 0; at < kParts; ++at) pack.parts[at] = make(at);
    return pack;
  }
  template <class Function>
  DAGPOOL_INLINE FloatPack map(const Function& function) const {
    return of([&](int at) { return function(parts[at]); });
  }

  DAGPOOL_INLINE static FloatPack load(const float* from) {
    return of([=](int at) { return Register::load(from + at * kLanes); });
  }
  DAGPOOL_INLINE void store(float* to) const {
#pragma GCC unroll 4
    for (int at = 0; at < kParts; ++at) Register::store(to + at * kLanes, parts[at]);
  }

  DAGPOOL_INLINE FloatPack operator+(const FloatPack& other) const {
    return of([&](int at) { return parts[at] + other.parts[at]; });
  }
  DAGPOOL_INLINE FloatPack operator*(const FloatPack& other) const {
    return of([&](int at) { return parts[at] * other.parts[at]; });
  }
  DAGPOOL_INLINE FloatPack operator/(const FloatPack& other) const {
    return of([&](int at) { return parts[at] / other.parts[at]; });
  }
  DAGPOOL_INLINE FloatPack operator+(float term) const {
    return map([=](Part part) { return part + term; });
  }
  DAGPOOL_INLINE FloatPack operator*(float factor) const {
    return map([=](Part part) { return part * factor; });
  }
  DAGPOOL_INLINE void operator+=(const FloatPack& other) {
    *this = *this + other;
  }

  // Of all sixteen, in pairs.
  [[nodiscard]] DAGPOOL_INLINE float sum() const {
    using Quad = FloatRegister<4>;
    float values[kWidthStep];  // NOLINT(*-avoid-c-arrays)
    store(&values[0]);
    const auto quad = (Quad::load(&values[0]) + Quad::load(&values[8])) +
                      (Quad::load(&values[4]) + Quad::load(&values[12]));
    return (quad[0] + quad[2]) + (quad[1] + quad[3]);
  }

  // A rational function fitted by minimax on [0, 7.9]; in float32 it is within 4e-7 everywhere.
  [[nodiscard]] DAGPOOL_INLINE FloatPack tanh(Activation activation) const {
    const FloatPack x = map([=](Part part) {
      const Part limit = Register::splat(activation.tanh_limit);
      part = limit < part ? limit : part;
      return -limit > part ? -limit : part;
    });
    const FloatPack u = x * x;
    const FloatPack p =
        (((u * 1.548963844e-8F + 2.206694479e-5F) * u + 3.581643393e-3F) * u + 1.345285878e-1F) * u;
    const FloatPack q =
        (((u * 8.623720452e-7F + 3.427984445e-4F) * u + 2.620233903e-2F) * u + 4.678618854e-1F) * u;
    return x * (p + 1.0F) / (q + 1.0F);
  }

  Part parts[kParts];  // NOLINT(*-avoid-c-arrays)
};

}  // namespace
}  // namespace dagpool
