/* Finding the value of a given rank, in time linear in their count. */
#pragma once

#include "store/base/array.h"
#include "store/base/numbers.h"

typedef HST_ARRAY(int64_t) hst_numbers;

/* Moves the value of that rank, from 0, to its place, with the smaller ones before it. */
int64_t hst_select(hst_numbers *numbers, size_t place);
