/* Writes an operator's choice of activity into live segments; see recorder/activity/switches.h. */
#include "query/analysis/grouped.h"
#include "query/stores/segments.h"
#include "query/stores/stores.h"
#include "recorder/activity/switches.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define ANSWER_WAIT_NS (2 * HST_SECOND)

static const struct hst_column columns[] = {
    {"node", .help = "the machine", .is_minor = true},
    {"pid", .help = "the process"},
    {"program", .help = "its name"},
    {"kinds", .help = "those that the operator lets through"},
    {"filter", .help = "the operator's, on names", .fit = HST_WRAPS},
    {"recording", .help = "those of them that the program has not stopped itself"},
    {"status", .help = "applied, or pending while the process has not taken the change up"},
    {"run", .help = "the run's id; not in tables", .audience = HST_FOR_PROGRAMS},
    {0},
};

struct switching {
    struct hst_task *task;
    struct hst_optional kinds;
    const char *filter; /* NULL leaves it as it is. */
    int64_t deadline_ns;
};

static bool is_chosen(const struct hst_task *task, const struct hst_found_segment *segment)
{
    if (!segment->is_alive || !segment->is_sound || !hst_store_of_segment(task, segment))
        return false;
    const struct hst_segment_facts *facts = &segment->view.header->facts;
    struct hst_run run = {.node = facts->node, .pid = facts->pid, .labels = facts->labels};
    memcpy(run.id, facts->run_id, HST_ID_LENGTH);
    return !facts->from_outside &&
           hst_filter_matches(&task->filter, &(struct hst_subject){&run, NULL, -1});
}

/* One that stays half written was left so by a writer that was killed. */
static struct hst_activity_choice read_choice(const struct hst_segment_header *header)
{
    struct hst_activity_choice choice;
    for (int try = 0; try < 100; try++) {
        if (hst_choice_read(header, &choice))
            return choice;
        hst_sleep_ns(HST_MS);
    }
    return (struct hst_activity_choice){.kinds = HST_ACTIVITY_ALL};
}

static int ask(struct hst_found_segment *segment, void *context)
{
    const struct switching *switching = context;
    struct hst_task *task = switching->task;
    if (!is_chosen(task, segment))
        return 0;
    int fd = openat(segment->dir->fd, segment->name, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    struct hst_segment_header *header =
        fd < 0 ? MAP_FAILED
               : mmap(NULL, sizeof(*header), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    int rc = 0;
    if (header != MAP_FAILED) {
        struct hst_activity_choice before = read_choice(header);
        uint64_t kinds = switching->kinds.present ? (uint64_t)switching->kinds.value : before.kinds;
        hst_choice_write(header, (uint32_t)kinds, switching->filter ?: before.filter);
        munmap(header, sizeof(*header));
    } else if (hst_found_segment_exists(segment)) {
        rc = hst_fail_errno(&task->err, "cannot write to %s/%s", segment->dir->path, segment->name);
    }
    if (fd >= 0)
        close(fd);
    return rc;
}

static void put_kinds(struct hst_task *task, uint64_t kinds)
{
    struct hst_buffer text = {0};
    hst_kinds_spell(&text, (uint32_t)kinds);
    hst_put(&task->result, hst_text(hst_buffer_text(&text)));
    hst_buffer_free(&text);
}

static int show(struct hst_found_segment *segment, void *context)
{
    const struct switching *switching = context;
    struct hst_task *task = switching->task;
    if (!is_chosen(task, segment))
        return 0;
    const struct hst_segment_header *header = segment->view.header;
    struct hst_activity_choice choice = read_choice(header);
    bool is_applied;
    while (!(is_applied = HST_ACQUIRE(header->activity.answered) == choice.checksum) &&
           hst_monotonic_ns() < switching->deadline_ns)
        hst_sleep_ns(5 * HST_MS);

    const struct hst_segment_facts *facts = &header->facts;
    hst_put(&task->result, hst_text(facts->node), hst_integer(facts->pid),
            hst_text(facts->program));
    put_kinds(task, choice.kinds);
    hst_put(&task->result, hst_text(choice.filter[0] ? choice.filter : NULL));
    put_kinds(task, choice.kinds & HST_GET(header->activity.program_kinds));
    hst_put(&task->result, hst_text(is_applied ? "applied" : "pending"), hst_text(facts->run_id));
    return 0;
}

static int parse_choice(struct switching *switching)
{
    struct hst_task *task = switching->task;
    const char *list = hst_option_value(task, "kinds");
    uint32_t kinds = 0;
    if (list && hst_kinds_parse(list, &kinds, &task->err) < 0)
        return hst_fail_in(&task->err, "--kinds");
    switching->kinds = (struct hst_optional){kinds, list != NULL};
    switching->filter = hst_option_value(task, "filter");
    if (switching->filter && hst_name_filter_check(switching->filter, &task->err) < 0)
        return hst_fail_in(&task->err, "--filter");
    return 0;
}

static int run(struct hst_task *task)
{
    struct switching switching = {.task = task};
    int rc = parse_choice(&switching);
    if (rc < 0 || (rc = hst_open_stores(task)) < 0)
        return rc;
    hst_result_add_columns(&task->result, columns);
    hst_order_by(task, "pid");
    if (switching.kinds.present || switching.filter) {
        rc = hst_each_segment(task, false, ask, &switching);
        switching.deadline_ns = hst_monotonic_ns() + ANSWER_WAIT_NS;
    }
    if (rc == 0)
        rc = hst_each_segment(task, false, show, &switching);
    if (rc == 0 && !hst_result_rows(&task->result))
        return hst_no_data(task, "no such process on this machine is recording into the store");
    return rc;
}

static const struct hst_option options[] = {
    {"kinds", "KIND,...", "of api, kernel, memcpy, comm and marker; or all, or none", 0},
    {"filter", "RULE,...", "on names, each [KIND=][-]GLOB, where - leaves out; '' for none", 0},
    {0},
};

const struct hst_command hst_command_switch = {
    .name = "switch",
    .summary = "Change which activity a running job records",
    .description =
        "Replaces the settings activity.kinds and activity.filter in the live processes\n"
        "of this machine that record into the store. --where chooses some of them. With\n"
        "neither --kinds nor --filter, it shows what is in force.",
    .examples = "switch -d job.db --kinds kernel,comm\n"
                "switch --where rank=3 --kinds all --filter 'api=-cudaGet*'\n",
    .takes = HST_TABULATES | HST_TAKES_WHERE,
    .options = options,
    .columns = columns,
    .run = run,
};
