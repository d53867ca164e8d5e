// Our float functions, against exact arithmetic.
#include "../../csrc/loops/maths.h"
#include "check.h"

// Whether `root` is nearer to the square root of `x` than its neighbours are. A double holds the
// square of a midpoint exactly.
static bool is_nearest_root(float root, float x) {
  double below = ((double)root + prt_float_of(prt_bits_of(root) - 1)) / 2;
  double above = ((double)root + prt_float_of(prt_bits_of(root) + 1)) / 2;
  return below * below < x && x < above * above;
}

static void square_roots_are_correctly_rounded(void) {
  const uint32_t infinity = 0x7F800000;
  for (uint32_t bits = 1; bits < infinity; bits += bits < 5000 ? 1 : 99991) {
    float x = prt_float_of(bits);
    CHECK(is_nearest_root(prt_sqrt(x), x));
    CHECK(is_nearest_root(prt_sqrt_in_integers(x), x));
  }
  CHECK(prt_bits_of(prt_sqrt(-0.0F)) == 0x80000000U);
  CHECK(prt_bits_of(prt_sqrt(prt_float_of(infinity))) == infinity);
  CHECK(prt_bits_of(prt_sqrt(-1)) == 0x7FC00000);
}

int main(void) {
  RUN(square_roots_are_correctly_rounded);
  return failures != 0;
}
