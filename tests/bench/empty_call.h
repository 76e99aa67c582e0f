/* The least that a call into a shared library can cost. It is declared as ours are. */
#pragma once

#include <hindstat/hindstat.h>

HST_API void empty_call(void);
