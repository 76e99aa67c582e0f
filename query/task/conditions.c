/* Reading K=V and K!=V, for --where and for the sides of a comparison. */
#include "query/task/task.h"

#include "store/base/text.h"
#include "store/model/trace_event.h"

enum { TYPES_MAX = 32 };

bool hst_has_own_key(const struct hst_task *task, const char *key)
{
    return task->keys && hst_word_index(task->keys, key) >= 0;
}

/* An event answers to its own type, and to that of its series. */
static const char *const *list_all_types(const char *room[TYPES_MAX + 1])
{
    size_t count = 0;
    for (const char *const *type = hst_event_type_names; *type && count < TYPES_MAX; type++)
        room[count++] = *type;
    for (const char *const *type = hst_type_names; *type && count < TYPES_MAX; type++)
        room[count++] = *type;
    room[count] = NULL;
    return room;
}

/* All the values of a key that has few, or NULL. */
static const char *const *words_for(const struct hst_task *task, const struct hst_condition *asked,
                                    const char *room[TYPES_MAX + 1])
{
    switch (hst_word_index(hst_builtin_keys, asked->key)) {
    case HST_KEY_TYPE:
        return hst_has_own_key(task, "type") ? list_all_types(room) : hst_type_names;
    case HST_KEY_KIND:
        return hst_kind_names;
    case HST_KEY_OUTCOME:
        return strcmp(asked->value, "unfinished") == 0 ? NULL : hst_outcome_names;
    default:
        return strcmp(asked->key, "state") == 0 && hst_has_own_key(task, "state")
                   ? hst_run_state_names
                   : NULL;
    }
}

/* For the keys that have few values, a wrong one is an error and not an empty answer. */
static int check_condition(struct hst_task *task, struct hst_condition *condition)
{
    if (strcmp(condition->key, "period") == 0)
        return hst_fail(&task->err, HST_EINVAL, "periods are chosen by --since and --until");
    const char *room[TYPES_MAX + 1];
    const char *const *words = words_for(task, condition, room);
    if (!words || strpbrk(condition->value, "*?"))
        return 0;
    if (words == hst_type_names && hst_word_index(hst_event_type_names, condition->value) >= 0)
        return hst_fail(&task->err, HST_EINVAL,
                        "%s is a type of trace event, which only `hindstat spans` chooses by",
                        condition->value);
    int chosen = hst_choose(words, condition->value, condition->key, &task->err);
    if (chosen >= 0)
        condition->value = words[chosen];
    return HST_MIN(chosen, 0);
}

int hst_add_condition(struct hst_task *task, const char *text, struct hst_filter *filter)
{
    if (filter->conditions.count == HST_CONDITIONS_MAX)
        return hst_fail(&task->err, HST_EINVAL, "more than the limit of %d", HST_CONDITIONS_MAX);
    char *key = hst_arena_text(&task->arena, text);
    if (!key)
        return hst_fail_memory(&task->err);
    char *equals = strchr(key, '=');
    bool negated = equals && equals > key && equals[-1] == '!';
    if (equals)
        equals[-negated] = '\0';
    if (!equals || !*(key = hst_trim(key)))
        return hst_fail(&task->err, HST_EINVAL, "'%.200s' is not KEY=VALUE or KEY!=VALUE", text);
    struct hst_condition condition = {key, hst_trim(equals + 1), negated};
    int rc = check_condition(task, &condition);
    if (rc == 0 && !hst_array_push(&filter->conditions, condition))
        rc = hst_fail_memory(&task->err);
    return rc;
}
