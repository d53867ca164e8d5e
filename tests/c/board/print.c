#include "board.h"
#include "check.h"

void test_print(const char *text) { packrt_board_print(text); }
