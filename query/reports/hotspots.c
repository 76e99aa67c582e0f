/*
 * (1) A stack adds to the total of a row once, however often it passes through it.
 * (2) Shares are of all the samples of the same event and group.
 * (3) A comparison meets functions by name and threads by name: a release may rename its files, and
 *     has other thread ids.
 */
#include "query/analysis/grouped.h"
#include "query/profile/demangle.h"
#include "query/profile/samples.h"
#include "query/stores/stores.h"
#include "store/base/text.h"

static const struct hst_option options[] = {
    {"by", "K,...", "function (the default), module, thread, line, or keys as in --where", 0},
    {"callers", "FUNCTION", "list those that call it: a name or a glob", 0},
    {"base", "SIDE", "compare with these: K=V[,K=V], or a window FROM..TO", 0},
    {"new", "SIDE", "the side that is compared with --base", 0},
    {"symbols", "PATH", "a binary, a debug file or a folder of them; repeatable", 0},
    {0},
};

static const struct hst_column columns[] = {
    {"function", .help = "demangled; [unknown] if nothing names it", .is_optional = true},
    {"module", .help = "the file that it lies in, [kernel], [vdso] or [jit]", .is_optional = true},
    {"self", .help = "the weight of the samples in it, in the event's unit"},
    {"total", .help = "the same, with all that it called"},
    {"self_ratio", HST_RATIO, .help = "self, as a share of the event's samples"},
    {"total_ratio", HST_RATIO, .help = "total, as such a share", .is_minor = true},
    {"name", .help = "the event"},
    {0},
};

static const struct hst_column comparison_columns[] = {
    {"base_self", .audience = HST_FOR_PROGRAMS},
    {"base_total", .audience = HST_FOR_PROGRAMS},
    {"base_self_ratio", .style = HST_RATIO},
    {"base_total_ratio", .style = HST_RATIO, .is_minor = true},
    {"self_change", .style = HST_CHANGE},
    {"total_change", .style = HST_CHANGE, .is_minor = true},
    {0},
};

struct row {
    const struct hst_sample_group *group;
    const struct hst_profile_thread *thread;
    const struct hst_function *subject; /* The parts of a function that set a row apart. */
    uint64_t line;

    const struct hst_function *function; /* One that it stands for. */
    const struct hst_weighed_stack *last_stack;
    hst_int128 self[HST_SIDES], total[HST_SIDES];
};

/* What the report makes of each named function. */
struct role {
    const struct hst_function *subject;
    bool is_callee;
};

struct report {
    struct hst_task *task;
    struct hst_samples samples;
    bool by_function, by_module;
    const char *callee;

    HST_ARRAY(struct role) roles;
    const struct hst_function *nobody; /* The caller of an outermost frame. */
    struct hst_call_tree subjects;
    HST_ARRAY(struct row *) rows;
    struct hst_map rows_by_key, threads_by_name;
    struct hst_buffer text;
};

static int read_keys(struct report *report)
{
    struct hst_task *task = report->task;
    if (hst_add_keys(task) < 0)
        return hst_error_code(&task->err);
    bool by_thread = report->samples.by_thread = hst_take_key(task, "thread");
    bool by_line = report->samples.naming.with_lines = hst_take_key(task, "line");
    report->by_module = hst_take_key(task, "module");
    report->callee = hst_option_value(task, "callers");
    report->by_function = hst_take_key(task, "function") || by_line ||
                          !(report->by_module || (by_thread && !report->callee));
    report->by_module |= report->by_function;
    return 0;
}

static const char *shown_name(const struct hst_function *function)
{
    return function->name[0] ? function->name : "[unknown]";
}

/* Good until the next call. */
static const char *short_name(struct report *report, const struct hst_function *function)
{
    report->text.size = 0;
    hst_abbreviate(&report->text, shown_name(function));
    return hst_buffer_text(&report->text);
}

static bool is_callee(struct report *report, const struct hst_function *function)
{
    const char *typed = report->callee;
    const char *name = shown_name(function);
    size_t length = hst_length_without_parameters(name);
    return strcmp(name, typed) == 0 || strcmp(short_name(report, function), typed) == 0 ||
           (strlen(typed) == length && strncmp(name, typed, length) == 0);
}

/* The name of a function is taken as it is, and anything else as a glob. False if none matches. */
static bool mark_callees(struct report *report)
{
    const struct hst_call_tree *named = &report->samples.naming.named;
    struct hst_nearest nearest = {.typed = report->callee};
    bool is_found = false;
    for (int as_glob = 0; as_glob <= 1 && !is_found; as_glob++)
        hst_array_each (function, &named->functions)
            is_found |= report->roles.items[(*function)->number].is_callee =
                as_glob ? hst_glob_matches(report->callee, shown_name(*function))
                        : is_callee(report, *function);
    if (is_found)
        return true;
    hst_array_each (function, &named->functions)
        hst_nearest_offer(&nearest, shown_name(*function));
    if (nearest.best)
        hst_note(report->task, "did you mean '%.200s'?", nearest.best);
    return hst_no_data(report->task, "no sample is in a function named '%.200s'", report->callee);
}

static const struct hst_function *subject_of(struct report *report,
                                             const struct hst_function *function)
{
    const char *name = report->by_function ? function->name : "";
    bool by_module = report->by_module && !(report->samples.compares && name[0]);
    return hst_tree_function(&report->subjects, name, by_module ? function->module : "", "");
}

static bool give_roles(struct report *report)
{
    struct hst_call_tree *named = &report->samples.naming.named;
    if (!(report->nobody = hst_tree_function(named, "[no caller]", "", "")))
        return false;
    hst_array_each (function, &named->functions) {
        struct role role = {.subject = subject_of(report, *function)};
        if (!role.subject || !hst_array_push(&report->roles, role))
            return false;
    }
    return true;
}

/* NULL if out of memory. */
static const struct hst_profile_thread *namesake_of(struct report *report,
                                                    const struct hst_profile_thread *thread)
{
    size_t size = strlen(thread->name);
    return hst_map_get(&report->threads_by_name, thread->name, size)
               ?: hst_map_put(&report->threads_by_name, thread->name, size, (void *)thread) ? thread
                                                                                            : NULL;
}

static bool credit(struct report *report, const struct hst_weighed_stack *stack,
                   const struct hst_function *function, uint64_t line, bool is_self)
{
    struct row wanted = {stack->group, stack->thread, report->roles.items[function->number].subject,
                         .line = line, .function = function};
    if (stack->thread && report->samples.compares &&
        !(wanted.thread = namesake_of(report, stack->thread)))
        return false;
    struct row *row = hst_map_intern(&report->rows_by_key, &report->samples.arena, &wanted,
                                     offsetof(struct row, function), sizeof(wanted));
    if (!row || (!row->last_stack && !hst_array_push(&report->rows, row)))
        return false;
    for (int side = 0; side < HST_SIDES && row->last_stack != stack; side++) {
        row->self[side] += is_self ? stack->weight[side] : 0;
        row->total[side] += stack->weight[side];
    }
    if (stack->weight[HST_NEW])
        row->function = function;
    row->last_stack = stack;
    return true;
}

static bool add_stack(struct report *report, const struct hst_weighed_stack *stack)
{
    uint64_t line = stack->place.line;
    bool room = true;
    for (const struct hst_call *call = stack->place.call; room && call; call = call->caller) {
        bool is_self = call == stack->place.call;
        if (!report->callee)
            room = credit(report, stack, call->function, line, is_self);
        else if (report->roles.items[call->function->number].is_callee)
            room = credit(report, stack, call->caller ? call->caller->function : report->nobody,
                          call->from, is_self);
        line = call->from;
    }
    return room;
}

static void hide_from_people(struct hst_task *task, const char *name)
{
    struct hst_column *column = hst_result_column(&task->result, name);
    if (column && column->audience == HST_FOR_ALL)
        column->audience = HST_FOR_PROGRAMS;
}

static bool has_several_events(const struct hst_samples *samples)
{
    hst_array_each (group, &samples->groups)
        if (strcmp((*group)->cell->name, samples->groups.items[0]->cell->name) != 0)
            return true;
    return false;
}

static void declare_columns(struct report *report)
{
    struct hst_task *task = report->task;
    const struct hst_samples *samples = &report->samples;
    struct hst_column own[3 + HST_LENGTH(columns) + HST_LENGTH(comparison_columns)];
    size_t count = 0;
    if (samples->by_thread)
        own[count++] = (struct hst_column){.name = "thread_name"};
    if (samples->by_thread && !samples->compares)
        own[count++] = (struct hst_column){.name = "thread"};
    if (samples->naming.with_lines)
        own[count++] = (struct hst_column){.name = "line"};
    memcpy(own + count, columns, sizeof(columns));
    if (samples->compares)
        memcpy(own + count + HST_LENGTH(columns) - 1, comparison_columns,
               sizeof(comparison_columns));
    hst_declare_columns(task, own);
    hst_order_by(task, samples->compares ? "name,-self_change,-total_change" : "name,-self,-total");
    hst_order_by(task, "function,module");
    for (size_t i = 0; i < count; i++)
        hst_order_by(task, own[i].name);
    if (!has_several_events(samples))
        hide_from_people(task, "name");
    if (samples->compares) {
        hide_from_people(task, "self");
        hide_from_people(task, "total");
    }
}

static struct hst_value share_of(const struct row *row, const hst_int128 *weights,
                                 enum hst_side_name side)
{
    return hst_quotient((double)weights[side], (double)row->group->weight[side]);
}

static void put_weights(struct hst_result *result, const struct row *row, enum hst_side_name side)
{
    enum hst_style style = hst_style_of_unit(row->group->cell->unit);
    bool was_sampled = row->group->weight[side];
    hst_put(result, was_sampled ? hst_styled(hst_integer(row->self[side]), style) : HST_MISSING,
            was_sampled ? hst_styled(hst_integer(row->total[side]), style) : HST_MISSING,
            share_of(row, row->self, side), share_of(row, row->total, side));
}

static struct hst_value change_of(const struct row *row, const hst_int128 *weights)
{
    struct hst_value base = share_of(row, weights, HST_BASE);
    struct hst_value new = share_of(row, weights, HST_NEW);
    return base.kind && new.kind ? hst_real(new.real - base.real) : HST_MISSING;
}

static void put_row(struct report *report, const struct row *row)
{
    struct hst_task *task = report->task;
    struct hst_result *result = &task->result;
    const struct hst_samples *samples = &report->samples;
    const char *line = samples->naming.lines.items[row->line];
    hst_put_group(task, row->group->cell->keys, row->group->cell->time_ns);
    if (row->thread)
        hst_put(result, hst_text(row->thread->name[0] ? row->thread->name : NULL));
    if (row->thread && !samples->compares)
        hst_put(result, hst_integer(row->thread->tid));
    bool is_brief = task->format == HST_TABLE;
    const char *name = is_brief ? short_name(report, row->function) : shown_name(row->function);
    const char *module = row->function->module[0] ? row->function->module : NULL;
    if (samples->naming.with_lines)
        hst_put(result, hst_text(line && is_brief ? basename(line) : line));
    hst_put(result, hst_text(report->by_function ? name : NULL),
            hst_text(report->by_module ? module : NULL));
    put_weights(result, row, HST_NEW);
    hst_put(result, hst_text(row->group->cell->name));
    if (samples->compares) {
        put_weights(result, row, HST_BASE);
        hst_put(result, change_of(row, row->self), change_of(row, row->total));
    }
}

static int fill(struct report *report)
{
    if (!give_roles(report))
        return hst_fail_memory(&report->task->err);
    if (report->callee && !mark_callees(report))
        return 0;
    hst_array_each (stack, &report->samples.stacks)
        if (!add_stack(report, *stack))
            return hst_fail_memory(&report->task->err);
    hst_array_each (row, &report->rows)
        put_row(report, *row);
    return report->text.failed ? hst_fail_memory(&report->task->err) : 0;
}

static int run(struct hst_task *task)
{
    struct report report = {.task = task};
    int rc = read_keys(&report);
    if (rc == 0 && (rc = hst_open_stores(task)) == 0)
        rc = hst_load_samples_of(task, &report.samples);
    declare_columns(&report);
    if (rc == 0 && report.samples.stacks.count)
        rc = fill(&report);
    hst_samples_free(&report.samples);
    hst_array_free(&report.roles);
    hst_tree_free(&report.subjects);
    hst_array_free(&report.rows);
    hst_map_free(&report.rows_by_key);
    hst_map_free(&report.threads_by_name);
    hst_buffer_free(&report.text);
    return rc;
}

const struct hst_command hst_command_hotspots = {
    .name = "hotspots",
    .summary = "Where the samples fell, by function, module, thread or line",
    .description =
        "Ranks functions by the weight of their samples. A PATTERN chooses the event,\n"
        "and --where thread=NAME or thread=TID some threads.\n"
        "With --callers, a row is a caller, and its weights are those of its calls to\n"
        "FUNCTION. With --base and --new, what gained the largest share comes first: the\n"
        "columns below are of the new side, base_* of the other, and self_change and\n"
        "total_change are the differences of their shares.",
    .examples = "hotspots --since 03:12 --until 03:13 --limit 20\n"
                "hotspots cpu-clock --by thread,function\n"
                "hotspots --callers malloc --by line\n"
                "hotspots --base release=2.4.0 --new release=2.4.1\n",
    .takes = HST_LISTS | HST_TAKES_EVERY,
    .options = options,
    .keys = hst_sample_keys,
    .columns = columns,
    .run = run,
};
