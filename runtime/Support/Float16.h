// The two 16-bit float formats that files hold and models do not.
#ifndef SMALLNN_RUNTIME_SUPPORT_FLOAT16_H
#define SMALLNN_RUNTIME_SUPPORT_FLOAT16_H

#include <bit>
#include <cmath>
#include <cstdint>

namespace smallnn::runtime {

/// IEEE binary16: a sign, 5 bits of exponent and 10 of fraction.
struct Float16 {
  uint16_t bits;

  explicit operator double() const {
    const int exponent = (bits >> 10) & 0x1f;
    const int fraction = bits & 0x3ff;
    double magnitude = 0;
    if (exponent == 0x1f)
      magnitude = fraction == 0 ? INFINITY : NAN;
    else if (exponent == 0)
      magnitude = std::ldexp(fraction, -24);
    else
      magnitude = std::ldexp(0x400 + fraction, exponent - 25);
    return (bits >> 15) != 0 ? -magnitude : magnitude;
  }
};

/// The upper half of an f32.
struct BFloat16 {
  uint16_t bits;

  explicit operator double() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
};

} // namespace smallnn::runtime

#endif
