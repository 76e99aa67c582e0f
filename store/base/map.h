/* A hash map from bytes to pointers. It borrows its keys. All zeros is an empty map. */
#pragma once

#include "store/base/arena.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct hst_map {
    struct hst_map_entry *entries;
    size_t count, capacity;
};

/* Stable across versions and machines of one byte order, so it also serves as a checksum. */
uint64_t hst_hash(const void *data, size_t size);

void *hst_map_get(const struct hst_map *map, const void *key, size_t size);
/* The key must be new and the value not NULL. False if out of memory. */
bool hst_map_put(struct hst_map *map, const void *key, size_t size, void *value);
/* For values that start with their key: finds one, or adds a copy. NULL if out of memory. */
void *hst_map_intern(struct hst_map *map, struct hst_arena *arena, const void *value,
                     size_t key_size, size_t size);
void hst_map_remove(struct hst_map *map, const void *key, size_t size);
void hst_map_free(struct hst_map *map);
