/* Memory that is freed all at once. All zeros is an empty arena. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct hst_arena {
    struct hst_arena_chunk *chunks;
    bool failed; /* Some allocation returned NULL, so a caller may check once for many. */
};

/* Zeroed, and aligned for any type. */
void *hst_arena_alloc(struct hst_arena *arena, size_t size);
/* The copy is followed by a NUL. */
void *hst_arena_copy(struct hst_arena *arena, const void *data, size_t size);
/* NULL gives NULL. */
char *hst_arena_text(struct hst_arena *arena, const char *text);
__attribute__((format(printf, 2, 3))) char *hst_arena_printf(struct hst_arena *arena,
                                                             const char *format, ...);
void hst_arena_free(struct hst_arena *arena);
