#include "query/analysis/sides.h"

#include "store/base/calendar.h"
#include "store/base/text.h"

static int narrow_window(struct hst_task *task, const char *text, struct hst_filter *side)
{
    char *from = hst_arena_text(&task->arena, text);
    if (!from)
        return hst_fail_memory(&task->err);
    char *to = strstr(from, "..");
    *to = '\0';
    int64_t since_ns = INT64_MIN;
    int64_t until_ns = INT64_MAX;
    if ((*(from = hst_trim(from)) && hst_parse_time(from, task->now_ns, &since_ns, &task->err)) ||
        (*(to = hst_trim(to + 2)) && hst_parse_time(to, task->now_ns, &until_ns, &task->err)))
        return hst_error_code(&task->err);
    if (since_ns > until_ns)
        until_ns = hst_time_today(to, task->now_ns, until_ns);
    if (since_ns > until_ns)
        return hst_fail(&task->err, HST_EINVAL, "%.64s is later than %.64s", from, to);
    side->since_ns = HST_MAX(side->since_ns, since_ns);
    side->until_ns = HST_MIN(side->until_ns, until_ns);
    return 0;
}

/* A comma parts two conditions, unless a backslash is before it. */
static int add_conditions(struct hst_task *task, const char *text, struct hst_filter *side)
{
    struct hst_buffer one = {0};
    int rc = 0;
    for (const char *at = text; rc == 0; at++) {
        if (*at && *at != ',') {
            at += at[0] == '\\' && at[1] && strchr(",=\\", at[1]);
            hst_buffer_add_char(&one, *at);
            continue;
        }
        const char *condition = hst_buffer_text(&one);
        rc = one.failed ? hst_fail_memory(&task->err) : hst_add_condition(task, condition, side);
        hst_buffer_clear(&one);
        if (!*at)
            break;
    }
    hst_buffer_free(&one);
    return rc;
}

static bool chooses(const struct hst_filter *side, size_t own, const char *key)
{
    for (size_t i = 0; i < own; i++)
        if (!side->conditions.items[i].negated && strcmp(side->conditions.items[i].key, key) == 0)
            return true;
    return false;
}

static int fill(struct hst_task *task, const char *option, struct hst_filter *side)
{
    size_t at = 0;
    for (const char *text; (text = hst_option_next(task, option, &at));) {
        int rc = strchr(text, '=')    ? add_conditions(task, text, side)
                 : strstr(text, "..") ? narrow_window(task, text, side)
                                      : hst_fail(&task->err, HST_EINVAL,
                                                 "'%.200s' is neither KEY=VALUE, as release=2.4, "
                                                 "nor a window FROM..TO, as 2d..1d",
                                                 text);
        if (rc < 0)
            return hst_fail_in(&task->err, "--%s", option);
    }
    size_t own = side->conditions.count;
    hst_array_each (common, &task->filter.conditions)
        if ((common->negated || !chooses(side, own, common->key)) &&
            !hst_array_push(&side->conditions, *common))
            return hst_fail_memory(&task->err);
    return 0;
}

int hst_parse_side(struct hst_task *task, const char *option, struct hst_filter *out)
{
    struct hst_filter side = task->filter;
    memset(&side.conditions, 0, sizeof(side.conditions));
    int rc = fill(task, option, &side);
    struct hst_condition *own = side.conditions.items;
    if (rc == 0 && own &&
        !(side.conditions.items =
              hst_arena_copy(&task->arena, own, side.conditions.count * sizeof(*own))))
        rc = hst_fail_memory(&task->err);
    free(own);
    if (rc == 0)
        *out = side;
    return rc;
}

const char *hst_side_text(struct hst_task *task, const char *option)
{
    const char *all = "";
    size_t at = 0;
    for (const char *text; (text = hst_option_next(task, option, &at));)
        all = hst_arena_printf(&task->arena, "%s%s%s", all, *all ? ", " : "", text) ?: "";
    return all;
}
