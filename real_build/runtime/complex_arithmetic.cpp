// What clang calls for _Complex products and quotients. Infinite operands get no special care.
template <class Complex, class Real>
static Complex multiply(Real a, Real b, Real c, Real d) {
  return Complex{a * c - b * d, a * d + b * c};
}

// Smith's method, which keeps the intermediate values from overflowing.
template <class Complex, class Real>
static Complex divide(Real a, Real b, Real c, Real d) {
  if (__builtin_fabs(c) < __builtin_fabs(d)) return divide<Complex>(b, -a, d, -c);
  const Real ratio = d / c, scale = c + d * ratio;
  return Complex{(a + b * ratio) / scale, (b - a * ratio) / scale};
}

extern "C" {
_Complex float __mulsc3(float a, float b, float c, float d) { return multiply<_Complex float>(a, b, c, d); }
_Complex double __muldc3(double a, double b, double c, double d) { return multiply<_Complex double>(a, b, c, d); }
_Complex float __divsc3(float a, float b, float c, float d) { return divide<_Complex float>(a, b, c, d); }
_Complex double __divdc3(double a, double b, double c, double d) { return divide<_Complex double>(a, b, c, d); }
}
