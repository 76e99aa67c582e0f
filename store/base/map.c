/* Linear probing in a power-of-two table that is at most half full. A NULL value is free. */
#include "store/base/map.h"

#include <stdlib.h>
#include <string.h>

struct hst_map_entry {
    uint64_t hash;
    const void *key;
    size_t size;
    void *value;
};

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}

uint64_t hst_hash(const void *data, size_t size)
{
    const uint8_t *at = data;
    uint64_t hash = mix(1, size);
    for (; size >= sizeof(uint64_t); at += sizeof(uint64_t), size -= sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, at, sizeof(word));
        hash = mix(hash, word);
    }
    uint64_t rest = 0;
    for (size_t i = 0; i < size; i++)
        rest = rest << 8 | at[i];
    return mix(mix(hash, rest), 0);
}

/* The entry that holds the key, or the free one where it belongs. */
static struct hst_map_entry *probe(const struct hst_map *map, uint64_t hash, const void *key,
                                   size_t size)
{
    for (size_t i = hash;; i++) {
        struct hst_map_entry *entry = &map->entries[i & (map->capacity - 1)];
        if (!entry->value ||
            (entry->hash == hash && entry->size == size && memcmp(entry->key, key, size) == 0))
            return entry;
    }
}

static bool grow(struct hst_map *map)
{
    struct hst_map larger = {.count = map->count,
                             .capacity = map->capacity ? map->capacity * 2 : 16};
    larger.entries = calloc(larger.capacity, sizeof(*larger.entries));
    if (!larger.entries)
        return false;
    for (size_t i = 0; i < map->capacity; i++) {
        const struct hst_map_entry *entry = &map->entries[i];
        if (entry->value)
            *probe(&larger, entry->hash, entry->key, entry->size) = *entry;
    }
    free(map->entries);
    *map = larger;
    return true;
}

void *hst_map_get(const struct hst_map *map, const void *key, size_t size)
{
    return map->count ? probe(map, hst_hash(key, size), key, size)->value : NULL;
}

bool hst_map_put(struct hst_map *map, const void *key, size_t size, void *value)
{
    if (map->count * 2 >= map->capacity && !grow(map))
        return false;
    uint64_t hash = hst_hash(key, size);
    *probe(map, hash, key, size) = (struct hst_map_entry){hash, key, size, value};
    map->count++;
    return true;
}

void *hst_map_intern(struct hst_map *map, struct hst_arena *arena, const void *value,
                     size_t key_size, size_t size)
{
    void *kept = hst_map_get(map, value, key_size);
    if (kept || !(kept = hst_arena_alloc(arena, size)))
        return kept;
    return hst_map_put(map, memcpy(kept, value, size), key_size, kept) ? kept : NULL;
}

void hst_map_remove(struct hst_map *map, const void *key, size_t size)
{
    struct hst_map_entry *gap = map->count ? probe(map, hst_hash(key, size), key, size) : NULL;
    if (!gap || !gap->value)
        return;
    gap->value = NULL;
    map->count--;

    /* Entries that probed past the gap would now be missed, so they are placed again. */
    for (size_t i = (size_t)(gap - map->entries) + 1;; i++) {
        struct hst_map_entry *entry = &map->entries[i & (map->capacity - 1)];
        struct hst_map_entry moved = *entry;
        if (!moved.value)
            return;
        entry->value = NULL;
        *probe(map, moved.hash, moved.key, moved.size) = moved;
    }
}

void hst_map_free(struct hst_map *map)
{
    free(map->entries);
    *map = (struct hst_map){0};
}
