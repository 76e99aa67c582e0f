#include "recorder/activity/names.h"

#include "recorder/live/registry.h"
#include "store/base/map.h"
#include "store/base/text.h"

#include <errno.h>
#include <stdio.h>

/* Half full at most, with the names that pass and as many that do not. */
enum { SLOTS = 4 * HST_ACTIVITY_NAMES };

struct key {
    const char *name, *labels;
    size_t length;
    uint64_t hash;
    bool is_instant;
};

struct name {
    struct key key;
    uint32_t index;   /* Of its series. 0 until it first passes. */
    uint32_t verdict; /* The filter's version times 2, plus 1 if it passed that one. */
    char texts[];
};

struct allowance {
    uint64_t names, bytes;
};

static struct table {
    struct name *slots[SLOTS];
    struct allowance passed, refused;
    uint32_t overflow[2]; /* For spans, and for instants. */
    hst_counter *busy[HST_ACTIVITY_DEVICES];
} tables[HST_ACTIVITY_KINDS];

static struct key key_of(const struct hst_activity *activity)
{
    struct key key = {
        .name = activity->name && *activity->name ? activity->name : "(unnamed)",
        .labels = activity->labels ? activity->labels : "",
        .is_instant = activity->flags & HST_ACTIVITY_INSTANT,
    };
    key.length = strnlen(key.name, HST_NAME_MAX);
    key.hash = hst_hash(key.name, key.length) + key.is_instant;
    if (*key.labels)
        key.hash += 3 * hst_hash(key.labels, strlen(key.labels));
    return key;
}

static bool is_same(const struct key *a, const struct key *b)
{
    return a->hash == b->hash && a->length == b->length && a->is_instant == b->is_instant &&
           memcmp(a->name, b->name, a->length) == 0 && strcmp(a->labels, b->labels) == 0;
}

/* If the name is not there, `added` takes its place. That may be NULL. */
static struct name *find(struct table *table, const struct key *key, struct name *added)
{
    for (uint64_t i = key->hash;; i++) {
        struct name *found = HST_ACQUIRE(table->slots[i % SLOTS]);
        if (!found &&
            (!added || __atomic_compare_exchange_n(&table->slots[i % SLOTS], &found, added, false,
                                                   __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)))
            return added;
        if (is_same(&found->key, key))
            return found;
    }
}

static bool take_room(struct allowance *allowance, const struct key *key)
{
    size_t bytes = key->length + strlen(key->labels);
    return HST_GET(allowance->names) < HST_ACTIVITY_NAMES &&
           HST_INCREASE(allowance->names, 1) < HST_ACTIVITY_NAMES &&
           HST_INCREASE(allowance->bytes, bytes) + bytes <= HST_ACTIVITY_NAME_BYTES;
}

static struct name *add(struct table *table, const struct key *key)
{
    size_t labels_size = strlen(key->labels) + 1;
    struct name *name = calloc(1, sizeof(*name) + key->length + 1 + labels_size);
    if (!name)
        return NULL;
    name->key = *key;
    name->key.name = memcpy(name->texts, key->name, key->length);
    name->key.labels = memcpy(name->texts + key->length + 1, key->labels, labels_size);
    struct name *found = find(table, key, name);
    if (found != name)
        free(name);
    return found;
}

/* A vendor's name is mended and not refused. 0 if memory ran out. */
static uint32_t get_series(uint32_t kind, const struct key *key)
{
    char *name = malloc(key->length + 1);
    if (!name)
        return 0;
    hst_utf8_copy(name, key->length + 1, key->name);
    struct hst_buffer labels = {0};
    hst_buffer_add_text(&labels, key->labels);
    if (key->is_instant)
        hst_buffer_add_text(&labels, labels.size ? ",event=instant" : "event=instant");
    const char *text = hst_buffer_text(&labels);
    const void *handle = labels.failed ? NULL
                         : key->is_instant
                             ? (void *)hst_counter_get(name, text)
                             : hst_op_get_of_kind(hst_activity_op_kind(kind), name, text);
    hst_buffer_free(&labels);
    free(name);
    return hst_index_of(handle);
}

static struct hst_named_series overflow(struct table *table, uint32_t kind, bool is_instant)
{
    static const char name[] = "hindstat.overflow";
    uint32_t index = HST_ACQUIRE(table->overflow[is_instant]);
    if (!index) {
        index = get_series(kind, &(struct key){name, "", strlen(name), .is_instant = is_instant});
        HST_RELEASE(table->overflow[is_instant], index);
    }
    hst_activity_lose(HST_LOST_ACTIVITY_NAMES, 1);
    return (struct hst_named_series){.index = index, .is_overflow = true};
}

/* Threads that race here get the same series, and each takes room for it. */
HST_COLD static struct hst_named_series learn(uint32_t kind, const struct key *key,
                                              struct name *name)
{
    struct table *table = &tables[hst_activity_index(kind)];
    uint32_t version = HST_ACQUIRE(hst_switches.filter_version);
    bool passes = hst_switches_pass(kind, key->name);
    uint32_t index = name ? HST_ACQUIRE(name->index) : 0;
    if (passes && !index && (!take_room(&table->passed, key) || !(index = get_series(kind, key))))
        return overflow(table, kind, key->is_instant);
    if (!name && (passes || take_room(&table->refused, key)))
        name = add(table, key);
    if (name && index)
        HST_RELEASE(name->index, index);
    if (name)
        HST_RELEASE(name->verdict, version << 1 | passes);
    return (struct hst_named_series){.index = passes ? index : 0};
}

struct hst_named_series hst_activity_series(const struct hst_activity *activity)
{
    struct key key = key_of(activity);
    struct name *name = find(&tables[hst_activity_index(activity->kind)], &key, NULL);
    uint32_t verdict = name ? HST_ACQUIRE(name->verdict) : 0;
    if (HST_LIKELY(name && (verdict & ~1U) == HST_GET(hst_switches.filter_version) << 1))
        return (struct hst_named_series){.index = verdict & 1 ? HST_GET(name->index) : 0};
    if (hst_live_is_held()) { /* It would be given the overflow series, and keep that for good. */
        if (hst_live.segment)
            hst_tally(hst_live.segment, HST_LOST_REENTERED, 1);
        return (struct hst_named_series){0};
    }
    int saved_errno = errno;
    struct hst_named_series series = learn(activity->kind, &key, name);
    errno = saved_errno;
    return series;
}

hst_counter *hst_activity_busy_counter(uint32_t kind, uint32_t device)
{
    hst_counter **known = &tables[hst_activity_index(kind)].busy[device];
    hst_counter *counter = HST_ACQUIRE(*known);
    if (HST_LIKELY(counter) || hst_live_is_held())
        return counter;
    int saved_errno = errno;
    char name[32];
    char labels[32];
    snprintf(name, sizeof(name), "activity.%s_ns", hst_kind_names[hst_activity_op_kind(kind)]);
    snprintf(labels, sizeof(labels), "device=%u", device);
    counter = hst_counter_get(name, labels);
    hst_counter_describe(counter, "ns", "the durations of this kind on the device, added up");
    HST_RELEASE(*known, counter);
    errno = saved_errno;
    return counter;
}

void hst_activity_lose(enum hst_activity_loss cause, uint64_t count)
{
    static const struct {
        const char *labels, *help;
    } causes[HST_ACTIVITY_LOSSES] = {
        {"cause=activity_dropped", "records that a vendor's library or an adapter had no room for"},
        {"cause=activity_invalid", "records with no sensible kind, times or device"},
        {"cause=activity_names", "records past the limit of names, which are in hindstat.overflow"},
        {"cause=activity_fields", "fields that were left out of their record"},
    };
    static hst_counter *counters[HST_ACTIVITY_LOSSES];
    if (!count || !HST_GET(hst_private_recording))
        return;
    hst_counter *counter = HST_ACQUIRE(counters[cause]);
    if (!counter && !hst_live_is_held()) {
        int saved_errno = errno;
        counter = hst_counter_get(HST_LOST_SERIES, causes[cause].labels);
        hst_counter_describe(counter, NULL, causes[cause].help);
        HST_RELEASE(counters[cause], counter);
        errno = saved_errno;
    }
    hst_counter_add(counter, count);
}
