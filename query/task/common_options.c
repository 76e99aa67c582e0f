/* The options that many commands share, and what they mean. */
#include "query/task/output_options.h"

#include "store/base/calendar.h"
#include "store/base/text.h"

#include <strings.h>
#include <sys/stat.h>
#include <time.h>

static int set_zone(const char *zone, struct hst_task *task)
{
    char text[PATH_MAX];
    struct stat status;
    const char *digits =
        zone + (hst_starts_with(zone, "UTC") || hst_starts_with(zone, "GMT") ? 3 : 0);
    struct tm offset = {0};
    const char *end = *digits == '+' || *digits == '-' ? strptime(digits, "%z", &offset) : NULL;
    if (strcasecmp(zone, "local") == 0)
        return 0;
    if (strcasecmp(zone, "UTC") == 0 || strcmp(zone, "Z") == 0 || (end && !*end)) {
        long minutes = labs(offset.tm_gmtoff) / 60; /* TZ counts west as positive. */
        snprintf(text, sizeof(text), "UTC%c%ld:%02ld", offset.tm_gmtoff > 0 ? '-' : '+',
                 minutes / 60, minutes % 60);
    } else {
        snprintf(text, sizeof(text), ":%s/%.200s", getenv("TZDIR") ?: "/usr/share/zoneinfo", zone);
        if (stat(text + 1, &status) < 0 || !S_ISREG(status.st_mode))
            return hst_fail(&task->err, HST_EINVAL,
                            "unknown time zone '%.200s'; write it as Asia/Shanghai, UTC or +08:00",
                            zone);
    }
    if (setenv("TZ", text, 1) < 0)
        return hst_fail_memory(&task->err);
    tzset();
    return 0;
}

static int add_condition(const char *text, struct hst_task *task)
{
    return hst_add_condition(task, text, &task->filter);
}

static int add_keys(const char *text, struct hst_task *task)
{
    char *rest = hst_arena_text(&task->arena, text);
    for (char *key; (key = strsep(&rest, ","));) {
        bool is_new = *(key = hst_trim(key));
        if (!is_new)
            return hst_fail(&task->err, HST_EINVAL, "'%.200s' has an empty key", text);
        hst_array_each (known, &task->grouping.keys)
            is_new &= strcmp(*known, key) != 0;
        if (is_new && !hst_array_push(&task->grouping.keys, key))
            return hst_fail_memory(&task->err);
    }
    return 0;
}

int hst_add_keys(struct hst_task *task)
{
    size_t at = 0;
    for (const char *keys; (keys = hst_option_next(task, "by", &at));)
        if (add_keys(keys, task) < 0)
            return hst_fail_in(&task->err, "--by");
    return 0;
}

int hst_set_buckets(const char *text, struct hst_task *task)
{
    int rc = hst_parse_duration(text, &task->grouping.every_ns, &task->err);
    if (rc == 0 && task->grouping.every_ns <= 0)
        rc = hst_fail(&task->err, HST_EINVAL, "a bucket must be longer than 0");
    return rc;
}

static int set_limit(const char *text, struct hst_task *task)
{
    task->limit.present = true;
    return hst_parse_count(text, &task->limit.value, &task->err);
}

/* They are applied in this order, so --format overrules the ending of -o. */
static const struct {
    unsigned taken_with;
    struct hst_option option;
    int (*apply)(const char *value, struct hst_task *task);
} common_options[] = {
    {HST_TAKES_STORES,
     {"db", "PATH", "a store, or a folder of them; repeatable (default: HINDSTAT_DB)", 'd'},
     NULL},
    {HST_TAKES_WINDOW,
     {"since", "TIME", "2026-03-01T03:12, 03:12, yesterday, 30m (ago), @EPOCH", 0},
     NULL},
    {HST_TAKES_WINDOW, {"until", "TIME", "a period counts if since <= its start < until", 0}, NULL},
    {HST_TAKES_WHERE,
     {"where", "K=V", "or K!=V: node, pid, run, name, family, type, kind, outcome, a label", 0},
     add_condition},
    {HST_TAKES_BY,
     {"by", "K,...", "a column for each key: those of --where, and period", 0},
     add_keys},
    {HST_TAKES_EVERY,
     {"every", "DURATION", "time buckets, in a column `time`: 10s, 1h, 1d", 0},
     hst_set_buckets},
    {HST_TAKES_OUTPUT,
     {"output", "FILE", "write there, in the format of its ending", 'o'},
     hst_set_format_by_ending},
    {HST_TAKES_FORMAT,
     {"format", "FORMAT", "table, csv, json, jsonl or markdown", 0},
     hst_set_format},
    {HST_TAKES_FORMAT,
     {"time-unit", "UNIT", "of durations: ns, us, ms or s; p99_ns becomes p99_ms", 0},
     hst_set_time_unit},
    {HST_TAKES_FORMAT,
     {"excel", NULL, "CSV as a spreadsheet wants it, with local times", 0},
     hst_set_excel},
    {HST_TAKES_FORMAT,
     {"delimiter", "MARK", "between the fields of CSV: ';', tab", 0},
     hst_set_delimiter},
    {HST_TAKES_FORMAT,
     {"decimal-comma", NULL, "CSV with 0,25 for 0.25, and ; between fields", 0},
     hst_set_decimal_comma},
    {HST_TAKES_FORMAT,
     {"sort", "COLUMN,...", "smallest first; -COLUMN for largest first", 0},
     NULL},
    {HST_TAKES_LIMIT, {"limit", "N", "only the first N rows", 0}, set_limit},
    {HST_TAKES_OUTPUT,
     {"tz", "ZONE", "for times that you type and read: Asia/Shanghai, UTC, +08:00", 0},
     set_zone},
    {0, {"help", NULL, "show this", 'h'}, NULL},
};

/* What is listed in place of the common option of that name, or NULL. */
static const struct hst_option *own_option(const struct hst_command *command, const char *name)
{
    static const struct hst_option store_or_server = {
        "db", "PATH", "a store, a folder or a server; repeatable (default: HINDSTAT_DB)", 'd'};
    if (command->takes & HST_TAKES_SERVER && strcmp(name, "db") == 0)
        return &store_or_server;
    for (const struct hst_option *own = command->options; own && own->name; own++)
        if (strcmp(own->name, name) == 0)
            return own;
    return NULL;
}

static bool stands_in(const struct hst_command *command, const struct hst_option *own)
{
    for (size_t i = 0; i < HST_LENGTH(common_options); i++)
        if (!(common_options[i].taken_with & ~command->takes) &&
            strcmp(common_options[i].option.name, own->name) == 0)
            return true;
    return false;
}

const struct hst_option *hst_command_option(const struct hst_command *command, size_t number)
{
    for (const struct hst_option *own = command->options; own && own->name; own++)
        if (!stands_in(command, own) && number-- == 0)
            return own;
    for (size_t i = 0; i < HST_LENGTH(common_options); i++)
        if (!(common_options[i].taken_with & ~command->takes) && number-- == 0)
            return own_option(command, common_options[i].option.name) ?: &common_options[i].option;
    return NULL;
}

const struct hst_option *hst_command_option_named(const struct hst_command *command,
                                                  const char *name)
{
    const struct hst_option *option;
    for (size_t i = 0; (option = hst_command_option(command, i)); i++)
        if (strcmp(option->name, name) == 0)
            break;
    return option;
}

bool hst_value_is_path(const char *value)
{
    return value && (strstr(value, "FILE") || strstr(value, "PATH") || strstr(value, "STORE"));
}

static int set_window(struct hst_task *task)
{
    struct hst_filter *filter = &task->filter;
    int rc = hst_option_time(task, "since", &filter->since_ns);
    if (rc == 0)
        rc = hst_option_time(task, "until", &filter->until_ns);
    if (rc == 0 && filter->since_ns > filter->until_ns)
        filter->until_ns =
            hst_time_today(hst_option_value(task, "until"), task->now_ns, filter->until_ns);
    if (rc == 0 && filter->since_ns > filter->until_ns)
        rc = hst_fail(&task->err, HST_EINVAL, "--since %s is later than --until %s",
                      hst_option_value(task, "since"), hst_option_value(task, "until"));
    return rc;
}

int hst_apply_common_options(struct hst_task *task)
{
    for (size_t i = 0; i < HST_LENGTH(common_options); i++)
        hst_array_each (given, &task->options)
            if (given->option == &common_options[i].option && common_options[i].apply &&
                common_options[i].apply(given->value, task) < 0)
                return hst_fail_in(&task->err, "--%s", given->option->name);
    if (task->command->takes & HST_TAKES_PATTERNS)
        hst_array_each (operand, &task->operands)
            if (!hst_array_push(&task->filter.patterns, (struct hst_pattern){.text = *operand}))
                return hst_fail_memory(&task->err);
    return set_window(task); /* After --tz. */
}
