/*
 * (1) A name is listed only after it has been opened, the way that a recorder would open it.
 * (2) The kernel takes tens of milliseconds to let go of a tracepoint, and has thousands. So they
 *     are tried only when a pattern asks for them.
 */
#include "query/commands/watching.h"
#include "recorder/sources/pmu/names.h"
#include "recorder/sources/pmu/pmu.h"
#include "store/base/map.h"

#include <ctype.h>

static const struct hst_option options[] = {
    {"all", NULL, "also those that do not open, with the reason", 0},
    {0},
};

static const struct hst_column columns[] = {
    {"name", .help = "as -e and --sample take it"},
    {"source", .help = "hardware, cache, software, device, uncore, vendor, tracepoint or other"},
    {"use", .help = "count, sample, or both"},
    {"unit", .help = "if it is not a number of events", .is_optional = true},
    {"status", .help = "ok, unsupported, denied, unknown or failed"},
    {"help", .help = "the reason and the remedy, what is given up, or the vendor's words",
     .is_optional = true, .fit = HST_WRAPS},
    {0},
};

struct listing {
    struct hst_task *task;
    const char *pattern; /* In lower case. */
    struct hst_map tried;
    size_t matches, refused;
    int rc;
};

static const char *lower_case(struct hst_task *task, const char *text)
{
    char *copy = hst_arena_text(&task->arena, text);
    for (char *at = copy; at && *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return copy ?: "";
}

static void put_event(struct listing *listing, const char *name, const char *kind, const char *help,
                      const struct hst_count *counted, const struct hst_count *sampled)
{
    bool counts = strcmp(counted->status, "ok") == 0;
    bool samples =
        strcmp(sampled->status, "ok") == 0 && !strstr(sampled->detail, HST_STAND_IN_DETAIL);
    const struct hst_count *shown = counts || !samples ? counted : sampled;
    listing->refused += !counts && !samples;
    if (counts || samples || hst_option_value(listing->task, "all"))
        hst_put(&listing->task->result, hst_text(name), hst_text(kind),
                hst_text(counts ? (samples ? "both" : "count") : (samples ? "sample" : NULL)),
                hst_text(*shown->unit ? shown->unit : NULL), hst_text(shown->status),
                hst_text(*shown->detail ? shown->detail : help));
    else if (strcmp(kind, "other") == 0)
        hst_note(listing->task, "%s is %s: %s", name, shown->status, shown->detail);
}

static void try_event(struct listing *listing, const char *name, const char *kind, const char *help)
{
    struct hst_task *task = listing->task;
    listing->matches++;
    if (listing->rc < 0 || hst_map_get(&listing->tried, name, strlen(name)))
        return;
    char *key = hst_arena_text(&task->arena, name);
    /* With a rate, its rings are small. */
    struct hst_pmu_options asked = {
        .events = name, .sample = hst_arena_printf(&task->arena, "%s@99", name), .is_paused = true};
    struct hst_pmu *pmu = NULL;
    if (task->arena.failed || !hst_map_put(&listing->tried, key, strlen(key), key))
        listing->rc = hst_fail_memory(&task->err);
    else
        listing->rc = hst_pmu_open(&asked, &pmu, &task->err);
    if (listing->rc == 0 && hst_pmu_read(pmu, false) < 0)
        listing->rc = hst_fail_memory(&task->err);
    uint64_t last = 0;
    while (listing->rc == 0 && hst_pmu_count(pmu, last + 1))
        last++;
    if (last)
        put_event(listing, name, kind, help, hst_pmu_count(pmu, 0), hst_pmu_count(pmu, last));
    hst_pmu_close(pmu);
}

static void visit(const char *name, const char *kind, const char *help, void *context)
{
    struct listing *listing = context;
    struct hst_pattern pattern = {.text = listing->pattern};
    if (hst_pattern_matches(&pattern, lower_case(listing->task, name)))
        try_event(listing, name, kind, help);
}

/* Takes each name of a list such as "{r1a8,cs}:u". */
static void try_spelling(struct listing *listing, const char *text)
{
    hst_event_list list = {0};
    if (listing->rc == 0)
        listing->rc = hst_event_list_parse(text, false, &list, &listing->task->err);
    hst_array_each (spec, &list)
        try_event(listing, spec->name, "other", NULL);
    hst_array_free(&list);
}

static void list_pattern(struct listing *listing, const char *pattern)
{
    struct hst_error err;
    listing->pattern = lower_case(listing->task, pattern);
    listing->matches = 0;
    hst_event_each_name("/sys", visit, listing);
    visit("off-cpu", "software", "time off the CPU, by stack", listing);
    if (!listing->task->operands.count)
        return;
    bool is_glob = strpbrk(pattern, "*?") && !strchr(pattern, '/');
    if (hst_tracepoint_each("/sys", pattern, visit, listing, &err) < 0 && is_glob &&
        strchr(pattern, ':'))
        hst_note(listing->task, "%s", err.message);
    if (!listing->matches && !is_glob)
        try_spelling(listing, pattern);
}

static int run(struct hst_task *task)
{
    struct listing listing = {.task = task};
    hst_result_add_columns(&task->result, columns);
    hst_raise_own_descriptor_limit();
    hst_array_each (pattern, &task->operands)
        list_pattern(&listing, *pattern);
    if (!task->operands.count) {
        list_pattern(&listing, "*");
        hst_note(task, "tracepoints are tried on request: hindstat events 'sched:*'");
    }
    hst_map_free(&listing.tried);
    if (listing.refused && !hst_option_value(task, "all"))
        hst_note(task, "left out %zu that cannot be opened here; --all gives the reasons",
                 listing.refused);
    if (listing.rc == 0 && !hst_result_rows(&task->result))
        return hst_no_data(task, "no such event opens here");
    return listing.rc;
}

const struct hst_command hst_command_events = {
    .name = "events",
    .summary = "The PMU events that open on this machine, for this user",
    .operands = "[PATTERN...]",
    .description =
        "Opens each event that this machine names, and lists those that work. A PATTERN\n"
        "is a glob in any letter case, or an event as -e would take it.",
    .examples = "events\n"
                "events 'sched:*' '*cache*'\n"
                "events --all cpu/event=0x3c,umask=0/u\n",
    .takes = HST_TAKES_OUTPUT | HST_TAKES_ROWS,
    .options = options,
    .columns = columns,
    .run = run,
};
