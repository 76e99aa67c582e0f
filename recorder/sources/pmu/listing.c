#include "recorder/sources/pmu/listing.h"

#include "recorder/sources/pmu/symbols.h"
#include "store/base/numbers.h"
#include "store/base/text.h"

#include <unistd.h>

bool hst_listing_add(struct hst_listing *listing, uint64_t start, uint32_t size, const char *text)
{
    size_t room = strnlen(text, HST_FUNCTION_NAME_SIZE - 1) + 1;
    char *copy = (char *)hst_buffer_room(&listing->texts, room);
    struct hst_listed_function function = {start, size, (uint32_t)listing->texts.size};
    if (!copy || !hst_array_push(&listing->functions, function))
        return false;
    hst_utf8_copy(copy, room, text);
    listing->texts.size += strlen(copy) + 1;
    return true;
}

static int compare_functions(const void *left, const void *right)
{
    const struct hst_listed_function *a = left;
    const struct hst_listed_function *b = right;
    return HST_COMPARE(a->start, b->start) ?: HST_COMPARE(a->text, b->text);
}

/* A JIT compiler adds a few lines at a time to very many, so only the new ones are sorted. */
static bool merge_in_new_ones(struct hst_listing *listing)
{
    struct hst_listed_function *all = listing->functions.items;
    size_t old = listing->settled;
    size_t added = listing->functions.count - old;
    qsort(all + old, added, sizeof(*all), compare_functions);
    if (old == 0)
        return true;
    struct hst_listed_function *aside = malloc(added * sizeof(*all));
    if (!aside)
        return false;
    memcpy(aside, all + old, added * sizeof(*all));
    for (size_t place = old + added; added > 0;) {
        bool old_is_last = old > 0 && all[old - 1].start > aside[added - 1].start;
        all[--place] = old_is_last ? all[--old] : aside[--added];
    }
    free(aside);
    return true;
}

/* Returns how many it dropped. */
static size_t drop_overwritten(struct hst_listing *listing)
{
    struct hst_listed_function *all = listing->functions.items;
    size_t kept = 0;
    for (size_t i = 0; i < listing->functions.count; i++) {
        if (kept == 0 || all[i].start - all[kept - 1].start >= all[kept - 1].size)
            all[kept++] = all[i];
        else if (all[i].text > all[kept - 1].text)
            all[kept - 1] = all[i];
    }
    size_t dropped = listing->functions.count - kept;
    listing->functions.count = listing->settled = kept;
    return dropped;
}

/* No settled functions overlap, so their order of arrival no longer matters. */
static bool drop_unused_texts(struct hst_listing *listing)
{
    struct hst_buffer texts = {0};
    hst_array_each (function, &listing->functions) {
        const char *text = (const char *)listing->texts.data + function->text;
        function->text = (uint32_t)texts.size;
        hst_buffer_add(&texts, text, strlen(text) + 1);
    }
    hst_buffer_free(&listing->texts);
    listing->texts = texts;
    listing->dropped = 0;
    return !texts.failed;
}

bool hst_listing_settle(struct hst_listing *listing)
{
    if (listing->settled == listing->functions.count)
        return true;
    if (!merge_in_new_ones(listing))
        return false;
    listing->dropped += drop_overwritten(listing);
    return listing->dropped < listing->settled || drop_unused_texts(listing);
}

const char *hst_listing_find(const struct hst_listing *listing, uint64_t address)
{
    const struct hst_listed_function *all = listing->functions.items;
    for (size_t low = 0, high = listing->settled; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (address < all[middle].start)
            high = middle;
        else if (address - all[middle].start >= all[middle].size)
            low = middle + 1;
        else
            return (const char *)listing->texts.data + all[middle].text;
    }
    return NULL;
}

size_t hst_listing_bytes(const struct hst_listing *listing)
{
    return listing->functions.count * sizeof(struct hst_listed_function) + listing->texts.size;
}

void hst_listing_free(struct hst_listing *listing)
{
    hst_array_free(&listing->functions);
    hst_buffer_free(&listing->texts);
    *listing = (struct hst_listing){0};
}

int64_t hst_read_lines(int fd, bool (*take)(void *context, char *line), void *context)
{
    char chunk[2 * HST_FUNCTION_NAME_SIZE];
    char line[HST_FUNCTION_NAME_SIZE];
    int64_t done = 0;
    size_t length = 0; /* Of the line so far, which may be more than was kept of it. */
    for (ssize_t size; (size = read(fd, chunk, sizeof(chunk))) > 0;) {
        for (const char *at = chunk, *end = chunk + size; at < end; at++) {
            const char *stop = memchr(at, '\n', (size_t)(end - at)) ?: end;
            size_t kept = HST_MIN(length, sizeof(line) - 1);
            size_t more = HST_MIN((size_t)(stop - at), sizeof(line) - 1 - kept);
            memcpy(line + kept, at, more);
            line[kept + more] = '\0';
            length += (size_t)(stop - at);
            if ((at = stop) == end)
                break;
            if (!take(context, line))
                return done;
            done += (int64_t)length + 1;
            length = 0;
        }
    }
    return done;
}
