// A row's floats in one panel or a few, in as many vector registers as that takes. A narrower pack
// would repeat the loops and look-ups around it. instruction_sets.hpp explains the unnamed
// namespace.
#pragma once

#include <cstring>

#include "host/network/layout.hpp"

namespace dagpool {
namespace {  // NOLINT(cert-dcl59-cpp,google-build-namespaces)

#define DAGPOOL_INLINE __attribute__((always_inline)) inline

// GCC drops the attributes from a `using` that depends on a template parameter.
// NOLINTBEGIN(modernize-use-using)
template <class Value, int kLanes>
struct VectorOf {
  typedef Value Type __attribute__((vector_size(sizeof(Value) * kLanes)));
  // A store through memcpy could change anything, so every pointer would be read again after it.
  typedef Type Unaligned __attribute__((aligned(sizeof(Value))));
};
// NOLINTEND(modernize-use-using)

template <int kLanes>
struct FloatRegister {
  using Type = typename VectorOf<float, kLanes>::Type;

  DAGPOOL_INLINE static Type load(const float* from) {
    return *reinterpret_cast<const typename VectorOf<float, kLanes>::Unaligned*>(from);
  }
  DAGPOOL_INLINE static void store(float* to, Type value) {
    *reinterpret_cast<typename VectorOf<float, kLanes>::Unaligned*>(to) = value;
  }
  DAGPOOL_INLINE static Type splat(float value) { return value - Type{}; }

  DAGPOOL_INLINE static Type leaky(Type x, float slope) {
    const Type scaled = x * slope;
    return scaled > x ? scaled : x;
  }

  // Combines all the lanes, half with half.
  template <class Combine>
  DAGPOOL_INLINE static float reduce(Type x, const Combine& combine) {
    if constexpr (kLanes == 4) {
      return combine(combine(x[0], x[2]), combine(x[1], x[3]));
    } else {
      using Half = FloatRegister<kLanes / 2>;
      typename Half::Type halves[2];  // NOLINT(*-avoid-c-arrays)
      std::memcpy(&halves, &x, sizeof x);
      return Half::reduce(combine(halves[0], halves[1]), combine);
    }
  }

  // For x <= 0, within 2e-7 of its value. Below -87 it gives 0.
  DAGPOOL_INLINE static Type exp(Type x) {
    using Bits = typename VectorOf<uint32_t, kLanes>::Type;
    // x = n ln 2 + r. Adding 1.5 * 2^23 rounds n, and leaves it in the float's lowest bits.
    constexpr float kRounder = 0x1.8p23F;
    const Type rounded = x * 1.442695041F + kRounder;
    const Type n = rounded - kRounder;
    const Type r = x - n * 0.693359375F + n * 2.12194440e-4F;
    const Type tail = ((r * (1.0F / 5040) + 1.0F / 720) * r + 1.0F / 120) * r + 1.0F / 24;
    const Type series = (((tail * r + 1.0F / 6) * r + 0.5F) * r + 1.0F) * r + 1.0F;
    const Type power = __builtin_bit_cast(Type, (__builtin_bit_cast(Bits, rounded) + 127) << 23);
    return x < -87.0F ? Type{} : series * power;
  }
};

template <int kLanes, int kPanels = 1>
struct FloatPack {
  using Register = FloatRegister<kLanes>;
  using Part = typename Register::Type;
  static constexpr int kPartsInPanel = kPanelWidth / kLanes;
  static constexpr int kParts = kPanels * kPartsInPanel;

  // The pack whose part i is make(i).
  template <class Make>
  DAGPOOL_INLINE static FloatPack of(const Make& make) {
    FloatPack pack;
#pragma GCC unroll 16
    for (int at = 0; at < kParts; ++at) pack.parts[at] = make(at);
    return pack;
  }
  template <class Function>
  DAGPOOL_INLINE FloatPack map(const Function& function) const {
    return of([&](int at) { return function(parts[at]); });
  }

  // Without a stride, the panels lie side by side.
  DAGPOOL_INLINE static FloatPack load(const float* from, ptrdiff_t panel_stride = kPanelWidth) {
    return of([=](int at) { return Register::load(from + offset_of(at, panel_stride)); });
  }
  DAGPOOL_INLINE void store(float* to, ptrdiff_t panel_stride = kPanelWidth) const {
#pragma GCC unroll 16
    for (int at = 0; at < kParts; ++at)
      Register::store(to + offset_of(at, panel_stride), parts[at]);
  }
  DAGPOOL_INLINE static ptrdiff_t offset_of(int part, ptrdiff_t panel_stride) {
    return part / kPartsInPanel * panel_stride + part % kPartsInPanel * kLanes;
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

  [[nodiscard]] DAGPOOL_INLINE float sum() const {
    Part total = parts[0];
#pragma GCC unroll 16
    for (int at = 1; at < kParts; ++at) total += parts[at];
    return Register::reduce(total, [](auto a, auto b) { return a + b; });
  }

  [[nodiscard]] DAGPOOL_INLINE FloatPack leaky(float slope) const {
    return map([=](Part part) { return Register::leaky(part, slope); });
  }
  [[nodiscard]] DAGPOOL_INLINE FloatPack activated(Activation activation) const {
    return activation.is_tanh ? tanh(activation) : leaky(activation.slope);
  }
  // Of the activation whose output this is.
  [[nodiscard]] DAGPOOL_INLINE FloatPack derivative(Activation activation) const {
    if (activation.is_tanh) return map([](Part part) { return 1.0F - part * part; });
    const Part slope = Register::splat(activation.slope);
    return map([=](Part part) { return part > Part{} ? Register::splat(1) : slope; });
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

// The columns of kPanels panels, from `first` on.
template <int kLanes, int kPanels>
struct PanelColumns {
  using Pack = FloatPack<kLanes, kPanels>;

  [[nodiscard]] DAGPOOL_INLINE Pack zero() const { return {}; }
  [[nodiscard]] DAGPOOL_INLINE Pack load(Matrix matrix, int32_t row) const {
    return Pack::load(matrix.at(row, first & -kPanelWidth), matrix.panel_stride);
  }
  DAGPOOL_INLINE void store(Matrix matrix, int32_t row, const Pack& pack) const {
    pack.store(matrix.at(row, first & -kPanelWidth), matrix.panel_stride);
  }

  int32_t first;
};

// Calls visit(columns) for all of `width`, with as many panels at a time as fill four registers.
template <int kLanes, class Visit>
DAGPOOL_INLINE void for_each_columns(int32_t width, const Visit& visit) {
  if (width <= kPanelWidth) return visit(PanelColumns<kLanes, 1>{0});
  constexpr int kPanels = kLanes / 4;
  int32_t first = 0;
  for (; first + (kPanels - 1) * kPanelWidth < width; first += kPanels * kPanelWidth) {
    visit(PanelColumns<kLanes, kPanels>{first});
  }
  for (; first < width; first += kPanelWidth) visit(PanelColumns<kLanes, 1>{first});
}

}  // namespace
}  // namespace dagpool
