/* cache.c: shows a scoped span, a gauge, and a hook that hands over totals kept elsewhere. */
#include "cache.h"

#include <stdlib.h>
#include <string.h>

/* Code that already keeps statistics need not count twice: it reports them once a period. */
static void report_totals(void *context)
{
    struct cache *cache = context;
    pthread_mutex_lock(&cache->lock);
    struct cache_totals totals = cache->totals;
    pthread_mutex_unlock(&cache->lock);

    hst_counter_observe(cache->insertions, totals.insertions);
    hst_counter_observe(cache->evictions, totals.evictions);
}

void cache_init(struct cache *cache, uint64_t max_bytes)
{
    *cache = (struct cache){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .oldest_first = TAILQ_HEAD_INITIALIZER(cache->oldest_first),
        .max_bytes = max_bytes,
        .lookup = hst_op_get("cache.lookup", NULL),
        .size = hst_gauge_get("cache.bytes", NULL),
        .insertions = hst_counter_get("cache.insertions", NULL),
        .evictions = hst_counter_get("cache.evictions", NULL),
    };
    hst_op_describe(cache->lookup, "Copying a file out of the cache; a miss is empty");
    hst_gauge_describe(cache->size, "bytes", "Content held in the cache");
    hst_counter_describe(cache->insertions, "files", "Files put into the cache");
    hst_counter_describe(cache->evictions, "files", "Files dropped to make room");
    cache->hook = hst_hook_add(HST_BEFORE_SNAPSHOT, report_totals, cache);
}

void cache_destroy(struct cache *cache)
{
    if (cache->hook)
        hst_hook_remove(cache->hook);
    for (int i = 0; i < MAX_FILES; i++)
        free(cache->entries[i].content);
}

bool cache_get(struct cache *cache, const struct file *file, char *content)
{
    HST_SCOPE(lookup, cache->lookup); /* Before the lock, so that contention shows as latency. */
    struct cache_entry *entry = &cache->entries[file->number];

    pthread_mutex_lock(&cache->lock);
    if (entry->content) {
        memcpy(content, entry->content, entry->size);
        TAILQ_REMOVE(&cache->oldest_first, entry, by_age);
        TAILQ_INSERT_TAIL(&cache->oldest_first, entry, by_age);
    } else {
        lookup.outcome = HST_EMPTY; /* Unlike HST_FAIL, this stays out of the failure ratio. */
    }
    pthread_mutex_unlock(&cache->lock);
    return lookup.outcome == HST_OK;
}

static void evict_oldest(struct cache *cache)
{
    struct cache_entry *entry = TAILQ_FIRST(&cache->oldest_first);
    TAILQ_REMOVE(&cache->oldest_first, entry, by_age);
    free(entry->content);
    entry->content = NULL;
    cache->bytes -= entry->size;
    cache->totals.evictions++;
}

void cache_put(struct cache *cache, const struct file *file, const char *content)
{
    struct cache_entry *entry = &cache->entries[file->number];

    pthread_mutex_lock(&cache->lock);
    if (!entry->content && (entry->content = malloc(file->size))) {
        memcpy(entry->content, content, file->size);
        entry->size = file->size;
        TAILQ_INSERT_TAIL(&cache->oldest_first, entry, by_age);
        cache->bytes += entry->size;
        cache->totals.insertions++;
        while (cache->bytes > cache->max_bytes)
            evict_oldest(cache);
        hst_gauge_set(cache->size, (double)cache->bytes);
    }
    pthread_mutex_unlock(&cache->lock);
}
