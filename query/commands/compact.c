#include "store/compact/compact.h"

#include "query/stores/hints.h"
#include "query/stores/store_paths.h"
#include "query/stores/stores.h"
#include "store/base/text.h"

static const struct hst_option options[] = {
    {"keep", "TIER=AGE,...", "traces, fine, minutes, hours, days or incidents; AGE may be forever",
     0},
    {"max-size", "SIZE", "the cap on recorded data, with the WAL: 512MiB, 20GB", 0},
    {"dry-run", NULL, "show about what would be left, and change nothing", 'n'},
    {0},
};

static const struct hst_column columns[] = {
    {"store", .help = "the file"},
    {"tier", .help = "a share of the store, or `file` for all its pages"},
    {"keep_ns", HST_DURATION, .help = "how long it is kept; missing for as long as there is room"},
    {"before_bytes", HST_BYTES, .help = "what it took"},
    {"after_bytes", HST_BYTES, .help = "what it takes"},
    {"expired_bytes", HST_BYTES, .help = "dropped for their age"},
    {"evicted_bytes", HST_BYTES, .help = "dropped for the cap"},
    {"first_time", HST_TIME, .help = "of the oldest thing that is left"},
    {0},
};

/* What the options change. */
struct change {
    struct hst_policy policy; /* A cap of 0 leaves it as it is. */
    bool sets_keep[HST_AGEING_SHARES];
};

static int choose_share(const char *name, struct hst_error *err)
{
    const char *names[HST_AGEING_SHARES + 1] = {0};
    for (int share = 0; share < HST_AGEING_SHARES; share++) {
        names[share] = hst_share_names[share];
        size_t length = strlen(names[share]) - 1;
        if (strlen(name) == length && names[share][length] == 's' &&
            hst_starts_with(names[share], name))
            return share;
    }
    return hst_choose(names, name, "tier", err);
}

/* Taken for minutes, it would drop nearly everything. */
static bool may_mean_months(const char *age, int share)
{
    const char *unit = age + strspn(age, "0123456789. ");
    bool is_long_lived = share == HST_SHARE_HOURS || share == HST_SHARE_DAYS;
    return unit > age && (strcmp(unit, "M") == 0 || (is_long_lived && strcmp(unit, "m") == 0));
}

/* An age alone is that of days, which nothing outlives. */
static int parse_keep(char *text, struct change *change, struct hst_error *err)
{
    char *age = strchr(text, '=');
    if (age)
        *age++ = '\0';
    int share = age ? choose_share(hst_trim(text), err) : HST_SHARE_DAYS;
    if (share < 0)
        return share;
    age = hst_trim(age ?: text);
    if (may_mean_months(age, share))
        return hst_fail(err, HST_EINVAL,
                        "'%.64s' could be months or minutes; write it as in 180d or 6min", age);
    struct hst_optional *keep_ns = &change->policy.keep_ns[share];
    change->sets_keep[share] = true;
    *keep_ns = (struct hst_optional){.present = strcasecmp(age, "forever") != 0};
    return keep_ns->present ? hst_parse_duration(age, &keep_ns->value, err) : 0;
}

static int parse_change(struct hst_task *task, struct change *change)
{
    struct hst_error *err = &task->err;
    struct hst_items items = {0};
    for (char *item; (item = hst_option_item(task, "keep", &items));)
        if (parse_keep(item, change, err) < 0)
            return hst_fail_in(err, "--keep");
    const char *size = hst_option_value(task, "max-size");
    if (size && hst_parse_size(size, &change->policy.max_bytes, err) < 0)
        return hst_fail_in(err, "--max-size");
    if (size && change->policy.max_bytes < HST_MIB)
        return hst_fail(err, HST_EINVAL,
                        "--max-size must be at least 1MiB; write it with its unit");
    return task->arena.failed ? hst_fail_memory(err) : 0;
}

static struct hst_policy changed(struct hst_policy policy, const struct change *change)
{
    policy.max_bytes = change->policy.max_bytes ?: policy.max_bytes;
    for (int share = 0; share < HST_AGEING_SHARES; share++)
        if (change->sets_keep[share])
            policy.keep_ns[share] = change->policy.keep_ns[share];
    return policy;
}

static void put_rows(struct hst_task *task, const char *path, const struct hst_usage *before,
                     const struct hst_holdings *after)
{
    const struct hst_usage *usage = &after->usage;
    struct hst_share_use all = {0};
    for (enum hst_share share = 0; share < HST_SHARES; share++) {
        const struct hst_share_use *was = &before->shares[share];
        const struct hst_share_use *is = &usage->shares[share];
        bool ages = share < HST_AGEING_SHARES;
        int64_t expired_bytes = hst_subtract(is->expired_bytes, was->expired_bytes);
        int64_t evicted_bytes = hst_subtract(is->evicted_bytes, was->evicted_bytes);
        all.expired_bytes = hst_add(all.expired_bytes, expired_bytes);
        all.evicted_bytes = hst_add(all.evicted_bytes, evicted_bytes);
        hst_put(&task->result, hst_text(path), hst_text(hst_share_names[share]),
                ages ? hst_maybe(hst_policy_keep(&usage->policy, share)) : HST_MISSING,
                hst_integer(was->bytes), hst_integer(is->bytes), hst_integer(expired_bytes),
                hst_integer(evicted_bytes), ages ? hst_maybe(after->first_ns[share]) : HST_MISSING);
    }
    hst_put(&task->result, hst_text(path), hst_text("file"), HST_MISSING,
            hst_integer(before->used_bytes + before->free_bytes),
            hst_integer(usage->used_bytes + usage->free_bytes), hst_integer(all.expired_bytes),
            hst_integer(all.evicted_bytes), HST_MISSING);
}

static void note_cap(struct hst_task *task, const char *path, const struct hst_usage *usage)
{
    struct hst_short_text cap = hst_format_size((double)usage->policy.max_bytes);
    if (task->catalog.paths.count == 1)
        hst_note(task, "the cap of %s %s %s", path,
                 hst_option_value(task, "dry-run") ? "would be" : "is", cap.text);
    if (usage->recorded_bytes > usage->policy.max_bytes)
        hst_note(task, "warning: %s does not fit in %s, and has nothing more that may be dropped",
                 path, cap.text);
}

static int compact_store(struct hst_task *task, size_t index, const struct change *change)
{
    const char *path = task->catalog.paths.items[index];
    struct hst_error *err = &task->err;
    struct hst_holdings before;
    struct hst_holdings after;
    struct hst_store *store;
    int rc = hst_catalog_store(&task->catalog, index, &store, err);
    if (rc < 0 || (rc = hst_store_holdings(store, &before, err)) < 0)
        return rc;
    struct hst_policy policy = changed(before.usage.policy, change);
    if (hst_option_value(task, "dry-run")) {
        rc = hst_preview_compaction(store, &policy, task->now_ns, &after, err);
    } else {
        hst_catalog_release(&task->catalog);
        if ((rc = hst_open_to_change(task, path, &(struct hst_writer_options){0}, &store)) < 0)
            return rc;
        rc = hst_compact(store, &policy, task->now_ns, &after, err);
        hst_store_close(store);
    }
    if (rc == 0) {
        put_rows(task, path, &before.usage, &after);
        note_cap(task, path, &after.usage);
    }
    return rc;
}

static int run(struct hst_task *task)
{
    struct change change = {0};
    bool is_dry = hst_option_value(task, "dry-run");
    int rc = parse_change(task, &change);
    if (rc == 0) /* Opening them would recover dead runs, which is a change. */
        rc = is_dry ? hst_find_stores(task) : hst_open_stores(task);
    if (rc < 0)
        return rc;
    hst_result_add_columns(&task->result, columns);
    if (task->catalog.paths.count == 1 && task->result.columns.count)
        task->result.columns.items[0].audience = HST_FOR_PROGRAMS;
    for (size_t i = 0; rc == 0 && i < task->catalog.paths.count; i++)
        rc = compact_store(task, i, &change);
    if (rc == 0 && is_dry)
        hst_note(task, "this was a dry run: nothing was changed");
    return rc < 0 || task->catalog.paths.count ? rc : hst_explain_no_data(task, "stores");
}

const struct hst_command hst_command_compact = {
    .name = "compact",
    .summary = "Roll up, drop what is old, and change what a store keeps",
    .description =
        "Does at once what recorders do in small steps, and gives free space back. --keep\n"
        "and --max-size are saved in the store, and bind all its writers. An age with no\n"
        "tier limits them all. Imported runs are never dropped; see `hindstat forget`.",
    .examples = "compact --max-size 1GiB --dry-run\n"
                "compact --keep fine=12h,minutes=30d\n"
                "compact -d stores/ --keep 90d\n",
    .takes = HST_TABULATES | HST_TAKES_TERMINAL,
    .options = options,
    .columns = columns,
    .run = run,
};
