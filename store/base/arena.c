#include "store/base/arena.h"

#include "store/base/numbers.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CHUNK_BYTES = 32 * 1024, ALIGNMENT = 16 };

struct hst_arena_chunk {
    struct hst_arena_chunk *next;
    size_t used, size;
    _Alignas(ALIGNMENT) char bytes[];
};

static struct hst_arena_chunk *add_chunk(struct hst_arena *arena, size_t wanted)
{
    /* A large block gets a chunk of its own, behind the one that still has room. */
    bool own = wanted > CHUNK_BYTES / 4;
    size_t size = own ? wanted : CHUNK_BYTES;
    struct hst_arena_chunk *chunk = malloc(sizeof(*chunk) + size);
    if (!chunk)
        return NULL;
    struct hst_arena_chunk **link = own && arena->chunks ? &arena->chunks->next : &arena->chunks;
    chunk->next = *link;
    chunk->used = 0;
    chunk->size = size;
    *link = chunk;
    return chunk;
}

void *hst_arena_alloc(struct hst_arena *arena, size_t size)
{
    struct hst_arena_chunk *chunk = size < SIZE_MAX / 2 ? arena->chunks : NULL;
    size_t padded = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (size < SIZE_MAX / 2 && (!chunk || chunk->size - chunk->used < padded))
        chunk = add_chunk(arena, padded);
    if (!chunk) {
        arena->failed = true;
        return NULL;
    }
    void *block = memset(chunk->bytes + chunk->used, 0, size);
    chunk->used += padded;
    return block;
}

void *hst_arena_copy(struct hst_arena *arena, const void *data, size_t size)
{
    void *copy = hst_arena_alloc(arena, size + 1);
    return copy && size ? memcpy(copy, data, size) : copy;
}

char *hst_arena_text(struct hst_arena *arena, const char *text)
{
    return text ? hst_arena_copy(arena, text, strlen(text)) : NULL;
}

char *hst_arena_printf(struct hst_arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int length = vsnprintf(NULL, 0, format, args);
    va_end(args);
    size_t size = (size_t)HST_MAX(length, 0) + 1;
    char *text = hst_arena_alloc(arena, size);
    if (text) {
        va_start(args, format);
        vsnprintf(text, size, format, args);
        va_end(args);
    }
    return text;
}

void hst_arena_free(struct hst_arena *arena)
{
    while (arena->chunks) {
        struct hst_arena_chunk *chunk = arena->chunks;
        arena->chunks = chunk->next;
        free(chunk);
    }
    arena->failed = false;
}
