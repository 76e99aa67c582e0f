#include "query/formats/export/trace_output.h"

#include "query/output/spelling.h"
#include "store/base/text.h"

#include <inttypes.h>
#include <math.h>
#include <sys/stat.h>

enum {
    DRAIN_BYTES = 4 << 20,
    FRESH_NUMBERS_FROM = 5000000, /* Linux has no pid above 4,194,304. */
};

int hst_output_open(struct hst_task *task, FILE *stream, struct hst_trace_output *out)
{
    struct stat status;
    *out = (struct hst_trace_output){
        .task = task,
        .stream = stream,
        .may_stall = fstat(fileno(stream), &status) < 0 || !S_ISREG(status.st_mode),
    };
    struct hst_optional start_ns = {0};
    hst_array_each (run, &task->catalog.runs)
        if (hst_run_in_reach(*run, &task->filter) &&
            (!start_ns.present || (*run)->run.start_ns < start_ns.value))
            start_ns = hst_present((*run)->run.start_ns);
    out->base_ns = hst_floor_to(start_ns.value, HST_SECOND);
    return hst_walk_start(task, &out->walk);
}

static int write_text(struct hst_trace_output *output)
{
    if (output->may_stall)
        hst_catalog_release(&output->task->catalog);
    if (!hst_print_line(&output->text, output->stream) || output->task->arena.failed)
        return hst_fail_memory(&output->task->err);
    const char *path = hst_option_value(output->task, "output") ?: "standard output";
    return ferror(output->stream) ? hst_fail_errno(&output->task->err, "cannot write %s", path) : 0;
}

int hst_output_drain(struct hst_trace_output *output)
{
    return output->text.size < DRAIN_BYTES && !output->text.failed ? 0 : write_text(output);
}

int hst_output_close(struct hst_trace_output *output, int rc)
{
    if (rc == 0)
        rc = hst_walk_finish(&output->walk, "trace events");
    if (rc == 0 && output->walk.events)
        rc = write_text(output);
    hst_catalog_release(&output->task->catalog);
    hst_walk_free(&output->walk);
    hst_buffer_free(&output->text);
    hst_map_free(&output->taken_numbers);
    return rc;
}

static struct hst_optional number_in(const char *text, int64_t least)
{
    char *end;
    int64_t number = strtoll(text, &end, 10);
    return (struct hst_optional){number,
                                 end > text && !*end && number >= least && number <= INT32_MAX};
}

static bool take(struct hst_trace_output *output, int64_t scope, int64_t number)
{
    const int64_t key[] = {scope, number};
    if (hst_map_get(&output->taken_numbers, key, sizeof(key)))
        return false;
    void *own = hst_arena_copy(&output->task->arena, key, sizeof(key));
    if (!own || !hst_map_put(&output->taken_numbers, own, sizeof(key), own))
        output->text.failed = true;
    return true;
}

static struct hst_optional choose(struct hst_trace_output *output, int64_t scope,
                                  struct hst_optional wish)
{
    while (!wish.present || !take(output, scope, wish.value))
        wish = hst_present(FRESH_NUMBERS_FROM + ++output->fresh_numbers);
    return wish;
}

int64_t hst_output_pid(struct hst_trace_output *output, struct hst_lane_process *process,
                       int64_t least)
{
    if (!process->number.present)
        process->number = choose(output, -1, number_in(process->pid, least));
    return process->number.value;
}

int64_t hst_output_tid(struct hst_trace_output *output, struct hst_lane *lane, bool is_global)
{
    if (lane->number.present)
        return lane->number.value;
    struct hst_lane_process *process = lane->process;
    struct hst_optional wish = number_in(lane->tid, is_global);
    if (!is_global)
        lane->number = choose(output, (int64_t)process->index, wish);
    else if (process->run->run.caller_timed) /* Its tracks and processes both count from 1. */
        lane->number = choose(output, -1, (struct hst_optional){0});
    else if (wish.value == hst_output_pid(output, process, 1) && take(output, -2, wish.value))
        lane->number = wish; /* A main thread has its process's number. */
    else
        lane->number = choose(output, -1, wish);
    return lane->number.value;
}

void hst_add_decimal(struct hst_buffer *out, hst_int128 value, int decimals, bool trims)
{
    char text[48];
    char *end = text + sizeof(text);
    char *at = end;
    uint64_t rest = (uint64_t)(value < 0 ? -value : value);
    for (int i = 0; i < decimals; i++, rest /= 10)
        if (!trims || rest % 10 || at < end)
            *--at = (char)('0' + rest % 10);
    if (at < end)
        *--at = '.';
    do
        *--at = (char)('0' + rest % 10);
    while (rest /= 10);
    if (value < 0)
        *--at = '-';
    hst_buffer_add(out, at, (size_t)(end - at));
}

void hst_add_real(struct hst_buffer *out, double value)
{
    struct hst_value real = hst_real(isnan(value) ? 0 : value);
    if (value == round(value) && fabs(value) < 0x1p63)
        hst_add_decimal(out, (int64_t)value, 0, true);
    else
        hst_spell_for_programs(out, &real);
}

void hst_add_id(struct hst_buffer *out, const struct hst_trace_event *event)
{
    if (event->id_text) {
        hst_json_add_string(out, event->id_text);
        return;
    }
    hst_buffer_add_char(out, '"');
    hst_add_decimal(out, (uint64_t)event->id.value, 0, true);
    hst_buffer_add_char(out, '"');
}
