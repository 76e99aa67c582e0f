/* cache.h: file contents, least recently used out first. Any thread may get and put. */
#ifndef EXAMPLE_CACHE_H
#define EXAMPLE_CACHE_H

#include "catalog.h"

#include <hindstat/hindstat.h>
#include <pthread.h>
#include <sys/queue.h>

struct cache_entry {
    TAILQ_ENTRY(cache_entry) by_age;
    char *content; /* NULL while the file is not cached. */
    uint32_t size;
};

struct cache_totals {
    uint64_t insertions;
    uint64_t evictions;
};

struct cache {
    pthread_mutex_t lock;
    struct cache_entry entries[MAX_FILES];
    TAILQ_HEAD(, cache_entry) oldest_first;
    uint64_t bytes;
    uint64_t max_bytes;
    struct cache_totals totals;

    hst_op *lookup;
    hst_gauge *size;
    hst_counter *insertions;
    hst_counter *evictions;
    hst_hook *hook;
};

void cache_init(struct cache *cache, uint64_t max_bytes);
void cache_destroy(struct cache *cache);
bool cache_get(struct cache *cache, const struct file *file, char *content);
void cache_put(struct cache *cache, const struct file *file, const char *content);

#endif
