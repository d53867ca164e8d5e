#include "mve.h"

#if PRT_HAS_MVE
#include "assembly.h"

// NOLINTNEXTLINE(readability-non-const-parameter): the assembly writes there
void prt_mve_lookup(uint8_t *output, const uint8_t *input, const uint8_t *table, int32_t count) {
  __asm__ volatile(
      "  wlstp.8 lr, %[count], 2f\n"
      "1:vldrb.8 q0, [%[input]], #16\n"
      "  vldrb.u8 q1, [%[table], q0]\n"
      "  vstrb.8 q1, [%[output]], #16\n"
      "  letp lr, 1b\n"
      "2:"
      : [output] "+&r"(output), [input] "+&r"(input)
      : [table] "r"(table), [count] "r"(count)
      : "q0", "q1", "lr", "memory");
}

#endif
