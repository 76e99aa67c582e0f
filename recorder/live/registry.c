#include "recorder/live/registry.h"

#include "recorder/base/last_error.h"
#include "recorder/live/records.h"
#include "recorder/live/thread.h"
#include "store/base/map.h"
#include "store/base/text.h"

#include <errno.h>

enum { OVERFLOW_INDEX = 1, UNIT_BYTES = 64, HELP_BYTES = 2048 };

struct table {
    struct hst_entry *pages[HST_PAGES];
    struct hst_entry overflow; /* Not in a page, so that it is there when memory is not. */
    uint32_t count;            /* Of the indexes after the overflow series. */
    uint32_t released;         /* In this period. */
    struct hst_entry *free;
    struct hst_map by_texts;
};

static struct table tables[HST_LIVE_TYPES];
/* Refusals while no run was on, which the next run counts. */
static uint64_t early_tallies[HST_TALLIES];

struct hst_entry *hst_registry_entry(enum hst_series_type type, uint32_t index)
{
    struct table *table = &tables[type];
    if (index <= OVERFLOW_INDEX)
        return index ? &table->overflow : NULL;
    struct hst_entry *page =
        index < HST_INDEXES ? HST_ACQUIRE(table->pages[index / HST_PAGE_ENTRIES]) : NULL;
    return page ? &page[index % HST_PAGE_ENTRIES] : NULL;
}

/* Calls `visit` for each entry that is in use. */
static void each_entry(void (*visit)(enum hst_series_type, struct hst_entry *, int64_t),
                       int64_t argument)
{
    for (enum hst_series_type type = 0; type <= HST_OP; type++) {
        for (uint32_t index = 1; index <= OVERFLOW_INDEX + tables[type].count; index++) {
            struct hst_entry *entry = hst_registry_entry(type, index);
            if (entry->texts)
                visit(type, entry, argument);
        }
    }
}

static void apply_op_settings(struct hst_entry *entry)
{
    const struct hst_config *config = hst_live.config;
    const struct hst_optional *ignore = &entry->own_ignore_first;
    const struct hst_optional *calls = &entry->own_period_calls;
    HST_SET(entry->ignore_first,
            (uint64_t)(ignore->present ? ignore->value : config->ignore_first));
    HST_SET(entry->period_calls, (uint64_t)(calls->present ? calls->value : config->period_calls));
}

static void publish(enum hst_series_type type, struct hst_entry *entry)
{
    HST_SET(entry->record, NULL);
    if (!hst_live.segment)
        return;
    bool tells_of_loss =
        entry->index == OVERFLOW_INDEX || strcmp(entry->texts, HST_LOST_SERIES) == 0;
    HST_SET(entry->is_muted, !tells_of_loss && !hst_config_records(hst_live.config, entry->texts));
    if (type == HST_OP) {
        apply_op_settings(entry);
        HST_SET(entry->ignored, 0);
        HST_SET(entry->calls_in_period, 0);
        HST_SET(entry->last_incident, 0);
        HST_SET(entry->slow_ns, (uint64_t)hst_config_slow_ns(hst_live.config, entry->texts));
    }
    if (!entry->is_muted)
        hst_record_publish(type, entry);
}

static void free_entry(enum hst_series_type type, struct hst_entry *entry)
{
    struct table *table = &tables[type];
    if (!entry->is_retiring)
        hst_map_remove(&table->by_texts, entry->texts, entry->size);
    hst_threads_forget(type, entry->index);
    free(entry->texts);
    free(entry->description);
    *entry = (struct hst_entry){.index = entry->index, .next_free = table->free};
    table->free = entry;
}

static struct hst_entry *new_entry(enum hst_series_type type)
{
    struct table *table = &tables[type];
    struct hst_entry *entry = table->free;
    if (entry) {
        table->free = entry->next_free;
        return entry;
    }
    uint32_t index = OVERFLOW_INDEX + table->count + 1;
    struct hst_entry **page = &table->pages[index / HST_PAGE_ENTRIES];
    if (!*page)
        HST_RELEASE(*page, calloc(HST_PAGE_ENTRIES, sizeof(**page)));
    if ((entry = hst_registry_entry(type, index))) {
        entry->index = index;
        table->count++;
    }
    return entry;
}

static int find_or_add(enum hst_series_type type, const struct hst_buffer *texts,
                       struct hst_entry **out, struct hst_error *err)
{
    struct table *table = &tables[type];
    struct hst_entry *entry = hst_map_get(&table->by_texts, texts->data, texts->size);
    if (!entry) {
        if (!table->free && OVERFLOW_INDEX + table->count + 1 == HST_INDEXES)
            return hst_fail(err, HST_ESTATE, "the limit of %u series of one type is reached",
                            table->count);
        if (!(entry = new_entry(type)))
            return hst_fail_memory(err);
        entry->size = (uint32_t)texts->size;
        if ((entry->texts = malloc(texts->size)))
            memcpy(entry->texts, texts->data, texts->size);
        if (!entry->texts || !hst_map_put(&table->by_texts, entry->texts, entry->size, entry)) {
            entry->is_retiring = true; /* It is not in the map. */
            free_entry(type, entry);
            return hst_fail_memory(err);
        }
        publish(type, entry);
    }
    entry->handles++;
    *out = entry;
    return 0;
}

static int spell_series(enum hst_op_kind kind, const char *name, const char *labels,
                        struct hst_buffer *texts, struct hst_error *err)
{
    struct hst_labels parsed;
    int rc = hst_series_check_name(name, err);
    if (rc < 0)
        return rc;
    if (hst_labels_parse(labels, &parsed, err) < 0)
        return hst_fail_in(err, "the labels of %.100s", name);
    hst_buffer_add(texts, name, strlen(name) + 1);
    hst_labels_add_json(texts, &parsed);
    hst_buffer_add_char(texts, '\0');
    if (kind != HST_KIND_SPAN)
        hst_buffer_add(texts, hst_kind_names[kind], strlen(hst_kind_names[kind]) + 1);
    return texts->failed ? hst_fail_memory(err) : 0;
}

static struct hst_entry *overflow_entry(enum hst_series_type type, enum hst_tally cause)
{
    static char texts[] = "hindstat.overflow\0{}";
    struct hst_entry *entry = &tables[type].overflow;
    if (!entry->texts) {
        entry->texts = texts;
        entry->size = sizeof(texts);
        entry->index = OVERFLOW_INDEX;
        entry->handles = 1;
        publish(type, entry);
    }
    if (hst_live.segment)
        hst_tally(hst_live.segment, cause, 1);
    else
        early_tallies[cause]++;
    return entry;
}

static void *get_handle(enum hst_series_type type, enum hst_op_kind kind, const char *name,
                        const char *labels)
{
    int saved_errno = errno;
    if (!hst_live_lock())
        return (void *)(uintptr_t)OVERFLOW_INDEX;
    struct hst_buffer texts = {0};
    struct hst_error err;
    struct hst_entry *entry = NULL;
    int rc = spell_series(kind, name, labels, &texts, &err);
    if (rc == 0)
        rc = find_or_add(type, &texts, &entry, &err);
    if (rc < 0) {
        entry = overflow_entry(type, rc == HST_EINVAL   ? HST_LOST_BAD_NAME
                                     : rc == HST_ESTATE ? HST_LOST_SERIES_LIMIT
                                                        : HST_LOST_NO_ROOM);
        hst_keep_error(&err);
    }
    uintptr_t index = entry->index;
    hst_buffer_free(&texts);
    hst_live_unlock();
    errno = saved_errno;
    return (void *)index;
}

bool hst_is_overflow(const void *handle)
{
    return hst_index_of(handle) == OVERFLOW_INDEX;
}

/* Takes the lock, unless the handle is not one that its holder may change. */
static struct hst_entry *lock_entry(enum hst_series_type type, const void *handle)
{
    if (hst_is_overflow(handle) || !hst_live_lock())
        return NULL;
    struct hst_entry *entry = hst_registry_entry(type, hst_index_of(handle));
    if (entry && entry->handles)
        return entry;
    hst_live_unlock();
    return NULL;
}

static void release_handle(enum hst_series_type type, const void *handle)
{
    struct hst_entry *entry = lock_entry(type, handle);
    if (!entry)
        return;
    if (--entry->handles == 0) {
        if (!hst_live.segment || !entry->record)
            free_entry(type, entry);
        else if (++tables[type].released % (HST_INDEXES / 4) == 0)
            hst_ask_period_end(); /* Only that gives their indexes back. */
    }
    hst_live_unlock();
}

static void describe(enum hst_series_type type, const void *handle, const char *unit,
                     const char *help)
{
    struct hst_entry *entry = lock_entry(type, handle);
    if (!entry)
        return;
    char texts[UNIT_BYTES + HELP_BYTES];
    hst_utf8_copy(texts, UNIT_BYTES, unit ? unit : "");
    size_t size = strlen(texts) + 1;
    hst_utf8_copy(texts + size, HELP_BYTES, help ? help : "");
    size += strlen(texts + size) + 1;
    if (!entry->description && (entry->description = malloc(size))) {
        memcpy(entry->description, texts, size);
        entry->description_size = (uint32_t)size;
        if (hst_live.segment && entry->record)
            hst_record_describe(entry);
    }
    hst_live_unlock();
}

static void switch_entry(enum hst_series_type type, struct hst_entry *entry, int64_t unused)
{
    (void)unused;
    if (entry->handles)
        publish(type, entry);
    else
        free_entry(type, entry);
}

void hst_registry_switch(void)
{
    hst_records_reset();
    each_entry(switch_entry, 0);
    for (enum hst_tally tally = 0; hst_live.segment && tally < HST_TALLIES; tally++) {
        hst_tally(hst_live.segment, tally, early_tallies[tally]);
        early_tallies[tally] = 0;
    }
}

static void close_period_of(enum hst_series_type type, struct hst_entry *entry, int64_t unused)
{
    (void)unused;
    tables[type].released = 0;
    if (HST_GET(entry->calls_in_period)) /* A needless store would take it from writers' caches. */
        HST_SET(entry->calls_in_period, 0);
    if (entry->handles || entry->is_retiring || !entry->record)
        return;
    /* From here on, getting the same name makes a new series. */
    hst_map_remove(&tables[type].by_texts, entry->texts, entry->size);
    entry->is_retiring = true;
    HST_SET(entry->record->is_retiring, 1);
}

void hst_registry_close_period(void)
{
    hst_live_lock();
    each_entry(close_period_of, 0);
    hst_live_unlock();
}

static void free_if_ended(enum hst_series_type type, struct hst_entry *entry, int64_t period)
{
    if (entry->is_retiring && entry->record->ended_period &&
        entry->record->ended_period <= period) {
        hst_record_withdraw(type, entry);
        free_entry(type, entry);
    }
}

void hst_registry_free_ended(int64_t period)
{
    hst_live_lock();
    each_entry(free_if_ended, period);
    hst_live_unlock();
}

/* Takes the op's calls off the fast path, where the new setting would not be seen. */
static void finish_op_setting(struct hst_entry *entry)
{
    if (hst_live.segment)
        apply_op_settings(entry);
    hst_threads_slow_down(entry->index);
    hst_live_unlock();
}

void hst_op_ignore_first(hst_op *op, uint64_t calls)
{
    struct hst_entry *entry = lock_entry(HST_OP, op);
    if (entry) {
        entry->own_ignore_first = hst_present(hst_saturate(calls));
        finish_op_setting(entry);
    }
}

void hst_op_end_period_after(hst_op *op, uint64_t calls)
{
    struct hst_entry *entry = lock_entry(HST_OP, op);
    if (entry) {
        entry->own_period_calls = hst_present(hst_saturate(calls));
        finish_op_setting(entry);
    }
}

hst_counter *hst_counter_get(const char *name, const char *labels)
{
    return get_handle(HST_COUNTER, HST_KIND_SPAN, name, labels);
}

hst_gauge *hst_gauge_get(const char *name, const char *labels)
{
    return get_handle(HST_GAUGE, HST_KIND_SPAN, name, labels);
}

hst_op *hst_op_get(const char *name, const char *labels)
{
    return get_handle(HST_OP, HST_KIND_SPAN, name, labels);
}

hst_op *hst_op_get_of_kind(enum hst_op_kind kind, const char *name, const char *labels)
{
    return get_handle(HST_OP, kind, name, labels);
}

void hst_counter_describe(hst_counter *counter, const char *unit, const char *help)
{
    describe(HST_COUNTER, counter, unit, help);
}

void hst_gauge_describe(hst_gauge *gauge, const char *unit, const char *help)
{
    describe(HST_GAUGE, gauge, unit, help);
}

void hst_op_describe(hst_op *op, const char *help)
{
    describe(HST_OP, op, "ns", help);
}

void hst_counter_release(hst_counter *counter)
{
    release_handle(HST_COUNTER, counter);
}

void hst_gauge_release(hst_gauge *gauge)
{
    release_handle(HST_GAUGE, gauge);
}

void hst_op_release(hst_op *op)
{
    release_handle(HST_OP, op);
}
