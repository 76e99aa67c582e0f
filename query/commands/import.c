#include "query/formats/import/frame/frame.h"
#include "query/stores/store_paths.h"
#include "query/stores/stores.h"
#include "store/base/text.h"
#include "store/copy/stage.h"
#include "store/file/paths.h"

#include <fcntl.h>
#include <libgen.h>
#include <unistd.h>

static const struct hst_option options[] = {
    {"period", "DURATION", "the length of the periods (default: HINDSTAT_PERIOD)", 0},
    {"start", "TIME", "when each file's recording began (default: by its own times)", 0},
    {"node", "NAME", "where it was recorded (default: the file's word, or this machine)", 0},
    {"label", "K=V", "a label of each run; repeatable", 0},
    {"unit", "UNIT", "of the values in an HdrHistogram log: ns (the default), us, ms or s", 0},
    {"db", "PATH", "the store, which is made if it is missing (default: HINDSTAT_DB)", 'd'},
    {0},
};

static const struct hst_column columns[] = {
    {"file", .help = "as it was named"},
    {"format", .help = "what its content showed it to be", .is_minor = true},
    {"run", .help = "the run that it became"},
    {"labels", .help = "of that run", .is_optional = true, .is_minor = true},
    {"start", HST_TIME, .help = "of its first period", .is_minor = true},
    {"duration_ns", HST_DURATION, .help = "from then to the end of its last"},
    {"records", HST_AMOUNT, .help = "the events, calls, samples or values that were read"},
    {"skipped", HST_AMOUNT, .help = "what was left out; the reasons follow the table"},
    {"status", .help = "imported, present if the store had that run already, or empty"},
    {0},
};

struct job {
    struct hst_import_plan plan;
    struct hst_store *stage;
    struct hst_import_summary *summaries; /* One for each operand, as are the runs. */
    struct hst_staged_run *runs;
};

static int stage(void *context, const char *staged_id, const struct hst_snapshot *snapshot,
                 struct hst_error *err)
{
    return hst_stage_add(((struct job *)context)->stage, staged_id, snapshot, err);
}

static void show_storing(void *meter, int64_t bytes)
{
    hst_meter_step(meter, bytes ? "storing" : "rolling up", bytes, HST_METER_BYTES);
}

static int publish(struct job *job)
{
    struct hst_task *task = job->plan.task;
    struct hst_writer_options writing = {.create = true, .max_bytes = task->config.max_bytes};
    struct hst_store *store = NULL;
    job->plan.meter.subject = task->config.db;
    int rc = hst_open_to_change(task, task->config.db, &writing, &store);
    if (rc == 0)
        rc = hst_stage_publish(job->stage, job->runs, task->operands.count, store, show_storing,
                               &job->plan.meter, &task->err);
    hst_store_close(store);
    return rc;
}

static int add_labels(struct hst_import_plan *plan, const char *text)
{
    struct hst_error *err = &plan->task->err;
    struct hst_labels given;
    int rc = hst_labels_parse(text, &given, err);
    for (size_t i = 0; rc == 0 && i < given.count; i++)
        rc = hst_labels_set(&plan->labels, hst_labels_key(&given, i), hst_labels_value(&given, i),
                            err);
    return rc < 0 ? hst_fail_in(err, "--label") : 0;
}

/* The node may be a part of the store's path, so it is set before the settings are read. */
static int load_settings(struct hst_task *task)
{
    const char *node = hst_option_value(task, "node");
    if (node && (!*node || strlen(node) >= HST_NODE_BYTES || !hst_utf8_valid(node)))
        return hst_fail(&task->err, HST_EINVAL, "--node takes 1 to %d bytes of UTF-8",
                        HST_NODE_BYTES - 1);
    if (node && setenv("HINDSTAT_NODE", node, 1) < 0)
        return hst_fail_memory(&task->err);
    int rc = hst_load_settings(task, NULL);
    if (rc == 0)
        rc = hst_config_resolve_store(&task->config, &task->err);
    return rc < 0 ? rc : hst_check_writable_place(task->config.db, &task->err);
}

static int make_plan(struct hst_import_plan *plan)
{
    struct hst_task *task = plan->task;
    if (!task->operands.count)
        return hst_fail(&task->err, HST_EINVAL, "import needs a file, or - for standard input");
    int rc = load_settings(task);
    plan->period_ns = task->config.period_ns;
    if (rc < 0 || (rc = hst_option_duration(task, "period", &plan->period_ns)) < 0)
        return rc;
    if (plan->period_ns <= 0)
        return hst_fail(&task->err, HST_EINVAL, "--period must be longer than 0");
    plan->start_ns.present = hst_option_value(task, "start");
    if ((rc = hst_option_time(task, "start", &plan->start_ns.value)) < 0)
        return rc;
    plan->node = task->config.node;
    plan->node_is_given = hst_option_value(task, "node");
    plan->folder = dirname(hst_arena_text(&task->arena, task->config.db));
    size_t at = 0;
    for (const char *text; rc == 0 && (text = hst_option_next(task, "label", &at));)
        rc = add_labels(plan, text);
    return rc;
}

static int read_operand(struct hst_import_plan *plan, const char *path,
                        struct hst_import_summary *summary)
{
    if (strcmp(path, "-") == 0)
        return hst_import_file(plan, STDIN_FILENO, "standard input", summary);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return hst_fail_errno(&plan->task->err, "cannot read %s", path);
    int rc = hst_import_file(plan, fd, path, summary);
    close(fd);
    return rc;
}

static int read_operands(struct job *job)
{
    struct hst_task *task = job->plan.task;
    hst_array_each (path,
                    &task->operands) /* A slip in the last name should not show after hours. */
        if (strcmp(*path, "-") != 0 && access(*path, R_OK) < 0)
            return hst_fail_errno(&task->err, "cannot read %s", *path);
    int rc = hst_stage_open(job->plan.folder, &job->stage, &task->err);
    for (size_t i = 0; rc == 0 && i < task->operands.count; i++) {
        rc = read_operand(&job->plan, task->operands.items[i], &job->summaries[i]);
        job->runs[i].id = job->summaries[i].run.id;
    }
    return rc;
}

static void put_summary(struct hst_task *task, const struct hst_import_summary *summary,
                        bool was_present)
{
    const struct hst_run *run = &summary->run;
    hst_put(&task->result, hst_text(summary->file), hst_text(summary->format));
    if (*run->id)
        hst_put(&task->result, hst_text(run->id), hst_result_labels(&task->result, run->labels),
                hst_integer(run->start_ns),
                hst_integer((hst_int128)summary->end_ns - run->start_ns));
    else
        hst_put(&task->result, HST_MISSING, HST_MISSING, HST_MISSING, HST_MISSING);
    const char *status = !*run->id ? "empty" : was_present ? "present" : "imported";
    hst_put(&task->result, hst_integer(summary->records), hst_integer(summary->skipped),
            hst_text(status));
}

static int report(const struct job *job)
{
    struct hst_task *task = job->plan.task;
    bool has_data = false;
    hst_result_add_columns(&task->result, columns);
    for (size_t i = 0; i < task->operands.count; i++) {
        put_summary(task, &job->summaries[i], job->runs[i].was_present);
        has_data |= job->summaries[i].run.id[0] != '\0';
        if (job->runs[i].was_present && job->summaries[i].run.id[0] &&
            (hst_option_value(task, "period") || hst_option_value(task, "unit")))
            hst_note(task,
                     "%s stays as it was first imported; for another --period or --unit, first "
                     "run `hindstat forget --where run=%s`",
                     job->summaries[i].file, job->summaries[i].run.id);
    }
    return has_data ? 0 : hst_no_data(task, "there was nothing to import");
}

static int run(struct hst_task *task)
{
    size_t files = task->operands.count;
    struct job job = {
        .plan = {.task = task, .sink = stage, .context = &job},
        .summaries = hst_arena_alloc(&task->arena, files * sizeof(*job.summaries)),
        .runs = hst_arena_alloc(&task->arena, files * sizeof(*job.runs)),
    };
    int rc = make_plan(&job.plan);
    if (rc == 0)
        rc = task->arena.failed ? hst_fail_memory(&task->err) : read_operands(&job);
    if (rc == 0)
        rc = publish(&job);
    hst_meter_erase(&job.plan.meter);
    hst_store_close(job.stage);
    if (rc < 0)
        hst_buffer_clear(&task->notes); /* They tell of files that were not imported after all. */
    return rc < 0 ? rc : report(&job);
}

const struct hst_command hst_command_import = {
    .name = "import",
    .summary = "Read other tools' traces and logs into the store",
    .operands = "FILE...",
    .description =
        "Each file becomes a run. Its format is found from its content; it may be gzip, and -\n"
        "is standard input. All the files go in, or none. The same content, node and labels\n"
        "give the same run, so a second import adds nothing.",
    .examples = "import trace.json.gz -d traces.db\n"
                "import rank*.json --label release=2.4.1 --period 1s\n",
    .takes = HST_TAKES_OUTPUT | HST_TAKES_ROWS | HST_TAKES_TERMINAL,
    .options = options,
    .columns = columns,
    .run = run,
};
