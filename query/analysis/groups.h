/*
 * Groups of things that are not cells, such as trace events. A group is named by a time and some
 * texts, any of which may be absent. Its item is a struct that starts with a struct hst_group.
 */
#pragma once

#include "store/base/map.h"
#include "store/read/scan.h"

struct hst_group {
    int64_t time_ns;
    const char **keys; /* In the order in which they were added. */
};

/* All zeros but `item_size` is an empty set. */
struct hst_groups {
    size_t item_size;
    HST_ARRAY(void *) items; /* In the order in which they were made. */

    struct hst_buffer name;
    size_t key_count;
    struct hst_map by_name;
    struct hst_arena arena;
};

/* These spell the name of a group. */
void hst_groups_begin(struct hst_groups *groups, int64_t time_ns);
void hst_groups_add_key(struct hst_groups *groups, const char *value);
void hst_groups_add_number(struct hst_groups *groups, struct hst_optional number);
/* A key for each of the grouping's. */
void hst_groups_add_subject(struct hst_groups *groups, const struct hst_grouping *grouping,
                            const struct hst_subject *subject, int64_t period);

/* The item of that name, which starts zeroed. NULL if out of memory. */
void *hst_groups_get(struct hst_groups *groups);
void hst_groups_free(struct hst_groups *groups);
