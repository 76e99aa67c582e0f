/* A name is the time, then for each key a byte that says whether it is present, and its text. */
#include "query/analysis/groups.h"

#include <inttypes.h>
#include <stdio.h>

void hst_groups_begin(struct hst_groups *groups, int64_t time_ns)
{
    groups->key_count = 0;
    hst_buffer_clear(&groups->name);
    hst_buffer_add(&groups->name, &time_ns, sizeof(time_ns));
}

void hst_groups_add_key(struct hst_groups *groups, const char *value)
{
    groups->key_count++;
    hst_buffer_add_char(&groups->name, value ? '+' : '-');
    hst_buffer_add(&groups->name, value ?: "", strlen(value ?: "") + 1);
}

void hst_groups_add_number(struct hst_groups *groups, struct hst_optional number)
{
    char text[24];
    snprintf(text, sizeof(text), "%" PRId64, number.value);
    hst_groups_add_key(groups, number.present ? text : NULL);
}

void hst_groups_add_subject(struct hst_groups *groups, const struct hst_grouping *grouping,
                            const struct hst_subject *subject, int64_t period)
{
    struct hst_key_scratch scratch;
    hst_array_each (key, &grouping->keys)
        if (strcmp(*key, "period") == 0)
            hst_groups_add_number(groups, hst_present(period));
        else
            hst_groups_add_key(groups, hst_subject_value(subject, *key, &scratch));
}

static struct hst_group *add_group(struct hst_groups *groups)
{
    const char *name = hst_arena_copy(&groups->arena, groups->name.data, groups->name.size);
    const char **keys = hst_arena_alloc(&groups->arena, groups->key_count * sizeof(*keys));
    struct hst_group *group = hst_arena_alloc(&groups->arena, groups->item_size);
    if (groups->arena.failed)
        return NULL;
    memcpy(&group->time_ns, name, sizeof(group->time_ns));
    group->keys = keys;
    const char *at = name + sizeof(group->time_ns);
    for (size_t i = 0; i < groups->key_count; i++, at += strlen(at) + 1)
        keys[i] = *at == '+' ? at + 1 : NULL;
    bool kept = hst_array_push(&groups->items, group) &&
                hst_map_put(&groups->by_name, name, groups->name.size, group);
    return kept ? group : NULL;
}

void *hst_groups_get(struct hst_groups *groups)
{
    if (groups->name.failed)
        return NULL;
    return hst_map_get(&groups->by_name, groups->name.data, groups->name.size) ?: add_group(groups);
}

void hst_groups_free(struct hst_groups *groups)
{
    hst_array_free(&groups->items);
    hst_buffer_free(&groups->name);
    hst_map_free(&groups->by_name);
    hst_arena_free(&groups->arena);
}
