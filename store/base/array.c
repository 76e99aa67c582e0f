#include "store/base/array.h"

#include "store/base/numbers.h"

void *hst_array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    size_t larger = HST_MAX(wanted, *capacity + *capacity / 2 + 4);
    void *grown = reallocarray(items, larger, item_size);
    if (grown)
        *capacity = larger;
    return grown;
}
