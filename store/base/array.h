/* A typed array that grows. All zeros is an empty array. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#define HST_ARRAY(type)                                                                            \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses) */                                      \
        size_t count, capacity;                                                                    \
    }

/* Returns the larger block, or NULL with `items` and `*capacity` unchanged. */
void *hst_array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);

/* Makes room for `wanted` items in all. False if out of memory. */
#define hst_array_reserve(array, wanted)                                                           \
    ({                                                                                             \
        __auto_type reserving_ = (array);                                                          \
        size_t wanted_ = (wanted);                                                                 \
        void *grown_ = reserving_->items;                                                          \
        if (!grown_ || wanted_ > reserving_->capacity)                                             \
            grown_ = hst_array_grow(grown_, &reserving_->capacity, wanted_,                        \
                                    sizeof(reserving_->items[0]));                                 \
        if (grown_)                                                                                \
            reserving_->items = grown_;                                                            \
        grown_ != NULL;                                                                            \
    })

/* Appends a value. False if out of memory. */
#define hst_array_push(array, ...)                                                                 \
    ({                                                                                             \
        __auto_type pushing_ = (array);                                                            \
        bool room_ = hst_array_reserve(pushing_, pushing_->count + 1);                             \
        if (room_) {                                                                               \
            pushing_->items[pushing_->count] = (__VA_ARGS__);                                      \
            pushing_->count++;                                                                     \
        }                                                                                          \
        room_;                                                                                     \
    })

/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is the name of a variable. */
#define hst_array_each(item, array)                                                                \
    for (__auto_type item = (array)->items; item && item < (array)->items + (array)->count; item++)
/* NOLINTEND(bugprone-macro-parentheses) */

#define hst_array_sort(array, compare)                                                             \
    ((array)->count > 1                                                                            \
         ? qsort((array)->items, (array)->count, sizeof((array)->items[0]), compare)               \
         : (void)0)

#define hst_array_free(array) (free((array)->items), (void)memset(array, 0, sizeof(*(array))))
