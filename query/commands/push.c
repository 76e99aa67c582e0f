#include "store/fleet/push.h"

#include "query/output/spelling.h"
#include "query/stores/store_paths.h"
#include "query/stores/stores.h"
#include "store/base/text.h"
#include "store/base/units.h"
#include "store/fleet/tables.h"

#include <inttypes.h>

#define FIRST_PAUSE_NS (250 * HST_MS)
#define LONGEST_PAUSE_NS (5 * HST_MINUTE)

static const struct hst_option options[] = {
    {"follow", NULL, "keep going, and retry for as long as it takes", 0},
    {"interval", "DURATION", "between the pushes of --follow (default: 1m)", 0},
    {"retry-for", "DURATION", "without --follow, give up after this (default: 1m)", 0},
    {"finest", "TIER", "fine, minutes, hours or days: send nothing finer (default: fine)", 0},
    {"cluster", "NAME", "make new tables Distributed over this cluster", 0},
    {"init", NULL, "only make the tables, on this one server", 0},
    {0},
};

struct job {
    struct hst_task *task;
    struct hst_server *server;
    struct hst_push_options options;
    bool follows, has_tables;
    int64_t interval_ns, retry_ns;
    struct hst_pushed pushed;
};

static int read_options(struct job *job)
{
    static const char *const words[] = {"fine", "minutes", "hours", "days", NULL};
    static const enum hst_tier tiers[] = {HST_TIER_FINE, HST_TIER_MINUTE, HST_TIER_HOUR,
                                          HST_TIER_DAY};
    struct hst_task *task = job->task;
    if (task->operands.count != 1)
        return hst_fail(
            &task->err, HST_EINVAL,
            "push needs one URL, as in `hindstat push clickhouse://HOST:8123/DATABASE`");
    job->follows = hst_option_value(task, "follow");
    if (hst_option_value(task, job->follows ? "retry-for" : "interval"))
        return hst_fail(&task->err, HST_EINVAL,
                        "--interval is for --follow, and --retry-for for a push without it");
    int rc = hst_option_duration(task, "interval", &job->interval_ns);
    if (rc < 0 || (rc = hst_option_duration(task, "retry-for", &job->retry_ns)) < 0)
        return rc;
    if (job->interval_ns < 10 * HST_MS || job->interval_ns > HST_DAY)
        return hst_fail(&task->err, HST_EINVAL, "--interval must be from 10ms to 1d");
    int choice =
        hst_choose(words, hst_option_value(task, "finest") ?: *words, "--finest", &task->err);
    if (choice < 0)
        return choice;
    enum hst_tier finest = tiers[choice];
    job->options = (struct hst_push_options){finest, job->follows ? 2 * job->interval_ns : 0};
    return 0;
}

static int find_tables(struct job *job)
{
    struct hst_task *task = job->task;
    int rc = hst_tables_create(job->server, hst_option_value(task, "cluster"), &task->err);
    return rc < 0 || hst_option_value(task, "init") ? rc : hst_tables_find(job->server, &task->err);
}

/* Each round looks for the stores anew, in a task of its own, so that memory does not build up. */
static int push_round(struct job *job)
{
    struct hst_task *task = job->task;
    struct hst_task round = {.command = task->command,
                             .options = task->options,
                             .now_ns = hst_wall_ns(),
                             .filter = HST_FILTER_ALL};
    int rc = hst_find_stores(&round);
    bool is_awaited = rc == HST_EACCESS && job->follows; /* Its recorder may start after us. */
    if (rc == 0 && !round.catalog.paths.count && !job->follows)
        rc = hst_fail(&round.err, HST_EACCESS, "no store was found");
    if (rc == 0)
        rc = hst_load_and_recover(&round, &(struct hst_recovery_plan){.wait_ns = HST_SECOND});
    hst_catalog_release(&round.catalog);
    task->err = round.err;
    if (rc == 0 && !job->has_tables)
        rc = find_tables(job);
    if (rc == 0)
        rc = hst_push(job->server, &round.catalog, &job->options, &job->pushed, &task->err);
    job->has_tables = rc == 0;
    fputs(hst_buffer_text(&round.notes), stderr);
    hst_catalog_close(&round.catalog);
    hst_array_free(&round.sightings);
    hst_buffer_free(&round.notes);
    hst_arena_free(&round.arena);
    return is_awaited || rc == HST_ESTATE ? HST_EBUSY : rc;
}

/* Within a quarter of `ns`, so that nodes that started together drift apart. */
static int64_t about(int64_t ns)
{
    char id[HST_ID_LENGTH + 1];
    hst_random_id(id);
    return ns - ns / 4 + (int64_t)(strtoull(id, NULL, 16) % (uint64_t)(ns / 2 + 1));
}

static int persist(struct job *job, int (*attempt)(struct job *job))
{
    int64_t pause_ns = FIRST_PAUSE_NS;
    int64_t failing_since_ns = 0;
    for (bool is_first = true;; is_first = false) {
        int64_t rows_before = job->pushed.rows;
        int rc = attempt(job);
        if (rc != HST_EBUSY)
            return rc;
        if (is_first || job->pushed.rows > rows_before) {
            failing_since_ns = hst_monotonic_ns();
            pause_ns = FIRST_PAUSE_NS;
        }
        int64_t left_ns =
            job->follows ? INT64_MAX : job->retry_ns - (hst_monotonic_ns() - failing_since_ns);
        if (left_ns <= 0)
            return rc;
        int64_t wait_ns = about(pause_ns);
        wait_ns = HST_MIN(wait_ns, left_ns);
        hst_say("warning: trying again in %s: %s", hst_format_duration((double)wait_ns).text,
                job->task->err.message);
        hst_sleep_ns(wait_ns);
        pause_ns = HST_MIN(2 * pause_ns, LONGEST_PAUSE_NS);
    }
}

static void tell(const struct job *job)
{
    const struct hst_pushed *pushed = &job->pushed;
    const char *url = job->server->address.url;
    struct hst_arena texts = {0};
    if (pushed->rows)
        hst_say("pushed %s row%s (%s) to %s",
                hst_spelt(&texts, hst_integer(pushed->rows), HST_AMOUNT), hst_plural(pushed->rows),
                hst_format_size((double)pushed->bytes).text, url);
    else
        hst_say("%s is up to date", url);
    if (pushed->open_traces)
        hst_say("left out %" PRId64 " trace%s still open: a rollback may change them",
                pushed->open_traces, pushed->open_traces == 1 ? " that is" : "s that are");
    if (pushed->other_imports)
        hst_say("left out %" PRId64 " import%s that the server has with another --period",
                pushed->other_imports, hst_plural(pushed->other_imports));
    hst_arena_free(&texts);
}

static int push(struct job *job)
{
    if (hst_option_value(job->task, "init")) {
        int rc = persist(job, find_tables);
        if (rc == 0)
            hst_say("%s has its tables", job->server->address.url);
        return rc;
    }
    for (bool is_first = true;; is_first = false) {
        int rc = persist(job, push_round);
        if (rc == 0 && is_first)
            tell(job);
        if (rc < 0 || !job->follows)
            return rc;
        hst_sleep_ns(about(job->interval_ns));
    }
}

static int run(struct hst_task *task)
{
    struct job job = {.task = task, .interval_ns = HST_MINUTE, .retry_ns = HST_MINUTE};
    int rc = read_options(&job);
    if (rc == 0 && (rc = hst_server_open(task->operands.items[0], &job.server, &task->err)) == 0)
        rc = push(&job);
    hst_server_close(job.server);
    return rc;
}

const struct hst_command hst_command_push = {
    .name = "push",
    .summary = "Send a ClickHouse server what it lacks",
    .operands = "URL",
    .description =
        "URL is clickhouse://HOST:PORT/DATABASE, or clickhouses:// for TLS, and reports take it\n"
        "as their -d. Traces and stacks stay on the node. A push can be killed or repeated:\n"
        "nothing counts twice. The account comes from HINDSTAT_CLICKHOUSE_USER, and\n"
        "HINDSTAT_CLICKHOUSE_PASSWORD or HINDSTAT_CLICKHOUSE_PASSWORD_FILE.",
    .examples = "push clickhouse://stats:8123/fleet\n"
                "push clickhouses://stats/fleet --follow --finest minutes\n"
                "push clickhouse://shard1/fleet --init --cluster stats\n",
    .takes = HST_TAKES_STORES | HST_TAKES_TERMINAL,
    .options = options,
    .run = run,
};
