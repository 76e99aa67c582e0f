#include "store/copy/merge.h"

#include "query/output/progress.h"
#include "query/stores/store_paths.h"
#include "query/stores/stores.h"
#include "query/stores/whole_runs.h"
#include "store/base/text.h"
#include "store/compact/compact.h"
#include "store/file/paths.h"
#include "store/file/permissions.h"

#include <sys/stat.h>

static const struct hst_option options[] = {
    {"output", "STORE", "the store to merge into, which is made if it is missing", 'o'},
    {0},
};

static const struct hst_column columns[] = {
    {"store", .help = "a file that was read"},
    {"runs", HST_AMOUNT, .help = "that it has"},
    {"new", HST_AMOUNT, .help = "runs that the target lacked"},
    {"updated", HST_AMOUNT, .help = "runs that the target had less of"},
    {"unchanged", HST_AMOUNT, .help = "runs that the target had all of"},
    {"left_out", HST_AMOUNT, .help = "runs that were not merged; the reasons follow the table"},
    {"added_bytes", HST_BYTES, .help = "about what the target gained"},
    {0},
};

struct job {
    struct hst_task *task;
    char *path;
    struct hst_store *target;
    struct hst_merge *merge;
    HST_ARRAY(const struct hst_stored_run *) copies; /* By store. */
    struct hst_meter meter;
};

/* The option is taken away, or the table would be written there. */
static int take_target(struct job *job)
{
    struct hst_task *task = job->task;
    const char *path = hst_option_value(task, "output");
    size_t kept = 0;
    hst_array_each (given, &task->options)
        if (given->option != &options[0])
            task->options.items[kept++] = *given;
    task->options.count = kept;
    if (!path || !*path || strcmp(path, "-") == 0 || !task->operands.count)
        return hst_fail(
            &task->err, HST_EINVAL,
            "merge needs stores and a target, as in `hindstat merge a.db b.db -o all.db`");
    return hst_store_resolve_path(path, &job->path, &task->err);
}

static int compare_copies(const void *left, const void *right)
{
    const struct hst_stored_run *a = *(const struct hst_stored_run *const *)left;
    const struct hst_stored_run *b = *(const struct hst_stored_run *const *)right;
    return HST_COMPARE(a->store, b->store) ?: HST_COMPARE(a->key, b->key);
}

static bool add_copies(struct job *job, const struct hst_stored_run *copy)
{
    while (copy && hst_array_push(&job->copies, copy))
        copy = copy->next_copy;
    return !copy;
}

/* The target may well lie in a folder of sources. */
static int open_sources(struct job *job)
{
    struct hst_task *task = job->task;
    int rc = hst_load_settings(task, NULL);
    hst_array_each (path, &task->operands)
        rc = rc < 0 ? rc : hst_add_stores(task, *path);
    size_t kept = 0;
    hst_array_each (path, &task->catalog.paths)
        if (!hst_same_file(hst_file_identity(*path), hst_file_identity(job->path)))
            task->catalog.paths.items[kept++] = *path;
    task->catalog.paths.count = kept;
    if (rc == 0)
        rc = hst_load_and_recover(task, &(struct hst_recovery_plan){.wait_ns = HST_SECOND});
    hst_array_each (run, &task->catalog.runs)
        if (rc == 0 && !(add_copies(job, (*run)->set_aside) && add_copies(job, *run)))
            rc = hst_fail_memory(&task->err);
    hst_array_sort(&job->copies, compare_copies);
    return rc;
}

static int open_target(struct job *job)
{
    struct hst_task *task = job->task;
    struct stat status;
    bool is_new = stat(job->path, &status) < 0 || !status.st_size;
    struct hst_policy policy = {0};
    int rc = is_new ? hst_joint_policy(task, &policy) : 0;
    struct hst_writer_options writing = {.create = true, .max_bytes = policy.max_bytes};
    if (rc == 0 && (rc = hst_check_writable_place(job->path, &task->err)) == 0)
        hst_store_create_file(job->path, hst_joint_mode(task));
    if (rc == 0)
        rc = hst_open_to_change(task, job->path, &writing, &job->target);
    return rc < 0 || !is_new ? rc : hst_store_set_policy(job->target, &policy, &task->err);
}

static void show_progress(void *context, int64_t bytes)
{
    hst_meter_step(&((struct job *)context)->meter, "merging", bytes, HST_METER_BYTES);
}

static int merge_store(struct job *job, size_t index, size_t *next)
{
    struct hst_task *task = job->task;
    int64_t counts[HST_MERGE_CONFLICT + 1] = {0};
    int64_t bytes = 0;
    size_t first = *next;
    struct hst_store *source;
    int rc = hst_catalog_store(&task->catalog, index, &source, &task->err);
    job->meter.subject = task->catalog.paths.items[index];
    for (; rc == 0 && *next < job->copies.count && job->copies.items[*next]->store == index;
         ++*next) {
        const struct hst_stored_run *copy = job->copies.items[*next];
        struct hst_merge_outcome outcome = {0};
        rc = hst_merge_run(job->merge, source, copy->run.id, NULL, &outcome, &task->err);
        counts[outcome.verdict]++;
        bytes = hst_add(bytes, outcome.bytes);
        if (rc == 0)
            hst_note_left_out(task, copy, outcome.verdict);
    }
    hst_put(&task->result, hst_text(task->catalog.paths.items[index]), hst_integer(*next - first),
            hst_integer(counts[HST_MERGE_NEW]), hst_integer(counts[HST_MERGE_UPDATED]),
            hst_integer(counts[HST_MERGE_UNCHANGED]),
            hst_integer(counts[HST_MERGE_OPEN] + counts[HST_MERGE_CONFLICT]), hst_integer(bytes));
    return rc < 0 ? rc : hst_merge_publish(job->merge, &task->err);
}

static int note_size(struct job *job)
{
    struct hst_task *task = job->task;
    struct hst_holdings holdings;
    int rc = hst_store_begin(job->target, HST_MINUTE, &task->err);
    if (rc == 0)
        rc = hst_store_end(job->target, hst_store_holdings(job->target, &holdings, &task->err),
                           &task->err);
    const struct hst_usage *usage = &holdings.usage;
    if (rc == 0 && usage->recorded_bytes > hst_data_budget(usage->policy.max_bytes))
        hst_note(task,
                 "warning: %s holds %s, too much for its cap of %s; its next recorder or `hindstat "
                 "compact` evicts the oldest, unless you raise the cap with --max-size",
                 job->path, hst_format_size((double)usage->recorded_bytes).text,
                 hst_format_size((double)usage->policy.max_bytes).text);
    return rc;
}

static int merge_all(struct job *job)
{
    struct hst_task *task = job->task;
    int rc = open_target(job);
    if (rc < 0 || (rc = hst_merge_start(job->target, &job->merge, &task->err)) < 0)
        return rc;
    hst_merge_watch(job->merge, show_progress, job);
    size_t next = 0;
    for (size_t i = 0; rc == 0 && i < task->catalog.paths.count; i++)
        rc = merge_store(job, i, &next);
    hst_catalog_release(&task->catalog);
    rc = hst_merge_finish(job->merge, rc, &task->err);
    hst_meter_erase(&job->meter);
    return rc < 0 ? rc : note_size(job);
}

static int run(struct hst_task *task)
{
    struct job job = {.task = task};
    hst_result_add_columns(&task->result, columns);
    int rc = take_target(&job);
    if (rc == 0 && (rc = open_sources(&job)) == 0)
        rc = task->catalog.paths.count ? merge_all(&job)
                                       : hst_no_data(task, "found no store but the target");
    hst_store_close(job.target);
    hst_array_free(&job.copies);
    free(job.path);
    return rc;
}

const struct hst_command hst_command_merge = {
    .name = "merge",
    .summary = "Copy stores into one, with each run once",
    .operands = "STORE... -o STORE",
    .description =
        "A STORE may be a folder of them. The target gains what it lacks, so a merge can be\n"
        "repeated, and can take later copies of stores that have grown or been compacted.\n"
        "A new target gets the sum of their caps, and keeps as long as any of them.",
    .examples = "merge gpu1.db gpu2.db -o fleet.db\n"
                "merge incoming/ -o /srv/archive.db\n",
    .takes = HST_TAKES_ROWS | HST_TAKES_TERMINAL,
    .options = options,
    .columns = columns,
    .run = run,
};
