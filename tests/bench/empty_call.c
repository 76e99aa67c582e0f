#include "tests/bench/empty_call.h"

void empty_call(void)
{
}
