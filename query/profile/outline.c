#include "query/profile/outline.h"

#include "query/stores/hints.h"
#include "store/base/text.h"

#include <inttypes.h>

/* What is known of each call of the outline's tree. */
struct branch {
    struct hst_outline_frame frame;
    size_t size;       /* It, and all below it. */
    size_t next_place; /* In the outline, for the next that it called. */
};

struct outlining {
    struct hst_task *task;
    struct hst_outline *outline;
    HST_ARRAY(struct branch) branches;
    HST_ARRAY(const struct hst_function *) labels; /* For each named function. */
    HST_ARRAY(const struct hst_function *) path;
    struct hst_buffer text;
};

/* Time on a CPU comes first. Waits and branches are asked for by name. */
static int preference(const char *event)
{
    if (hst_starts_with(event, "off-cpu") || hst_ends_with(event, ".taken") ||
        hst_ends_with(event, ".mispredicted"))
        return 0;
    return strstr(event, "cycles") || strstr(event, "-clock") ? 2 : 1;
}

static const struct hst_cell *choose_event(struct hst_task *task, const struct hst_samples *samples)
{
    const struct hst_cell *best = samples->groups.items[0]->cell;
    hst_array_each (group, &samples->groups) {
        const char *name = (*group)->cell->name;
        if ((preference(name) - preference(best->name) ?: strcmp(best->name, name)) > 0)
            best = (*group)->cell;
    }
    hst_array_each (group, &samples->groups) {
        if (strcmp((*group)->cell->name, best->name) != 0) {
            hst_note(task, "this is %s alone; name another event, such as %s, to get that",
                     best->name, (*group)->cell->name);
            break;
        }
    }
    return best;
}

static const struct hst_function *label(struct outlining *outlining, const char *text)
{
    return hst_tree_function(&outlining->outline->tree, text, "", "");
}

/* A function with no name goes by its module, in brackets. */
static const struct hst_function *label_function(struct outlining *outlining,
                                                 const struct hst_function *function)
{
    const char *module = function->module[0] ? function->module : "unknown";
    hst_buffer_clear(&outlining->text);
    hst_buffer_printf(&outlining->text, module[0] == '[' ? "%s" : "[%s]", module);
    const char *name = function->name[0] ? function->name : hst_buffer_text(&outlining->text);
    return outlining->text.failed ? NULL : label(outlining, name);
}

static const struct hst_function *label_thread(struct outlining *outlining,
                                               const struct hst_profile_thread *thread)
{
    char text[32];
    snprintf(text, sizeof(text), "[thread %" PRId64 "]", thread->tid);
    return label(outlining, thread->name[0] ? thread->name : text);
}

/* NULL if out of memory, or if that was so for the caller. */
static const struct hst_call *descend(struct outlining *outlining, const struct hst_call *caller,
                                      const struct hst_function *name, const char *module)
{
    if (!caller && outlining->branches.count)
        return NULL;
    const struct hst_call *call = hst_tree_call(&outlining->outline->tree, caller, 0, name);
    if (!call || call->number < outlining->branches.count)
        return call;
    size_t depth = caller ? outlining->branches.items[caller->number].frame.depth + 1 : 0;
    struct branch branch = {{name->name, module, .depth = depth}, .size = 1};
    return hst_array_push(&outlining->branches, branch) ? call : NULL;
}

static bool add_stack(struct outlining *outlining, const struct hst_weighed_stack *stack)
{
    const struct hst_call *at = outlining->outline->tree.calls.items[0];
    for (size_t i = 0; i < outlining->task->grouping.keys.count; i++)
        at =
            descend(outlining, at, label(outlining, stack->group->cell->keys[i] ?: "[none]"), NULL);
    if (stack->thread)
        at = descend(outlining, at, label_thread(outlining, stack->thread), NULL);
    outlining->path.count = 0;
    for (const struct hst_call *call = stack->place.call; call; call = call->caller)
        if (!hst_array_push(&outlining->path, call->function))
            return false;
    while (outlining->path.count) {
        const struct hst_function *function = outlining->path.items[--outlining->path.count];
        at = descend(outlining, at, outlining->labels.items[function->number], function->module);
    }
    for (int side = 0; at && side < HST_SIDES; side++)
        outlining->branches.items[at->number].frame.self[side] += stack->weight[side];
    return at;
}

static bool grow_tree(struct outlining *outlining, const struct hst_samples *samples)
{
    hst_array_each (function, &samples->naming.named.functions)
        if (!hst_array_push(&outlining->labels, label_function(outlining, *function)))
            return false;
    if (!descend(outlining, NULL, label(outlining, "all"), NULL))
        return false;
    hst_array_each (stack, &samples->stacks)
        if (strcmp((*stack)->group->cell->name, outlining->outline->event) == 0 &&
            !add_stack(outlining, *stack))
            return false;
    return true;
}

static void add_up(struct outlining *outlining)
{
    for (size_t i = outlining->branches.count; i-- > 0;) {
        const struct hst_call *caller = outlining->outline->tree.calls.items[i]->caller;
        struct branch *branch = &outlining->branches.items[i];
        struct branch *above = caller ? &outlining->branches.items[caller->number] : NULL;
        for (int side = 0; side < HST_SIDES; side++) {
            branch->frame.total[side] += branch->frame.self[side];
            if (above)
                above->frame.total[side] += branch->frame.total[side];
        }
        if (above)
            above->size += branch->size;
    }
}

/* A caller's number is below those of its calls, so in this order it has its place before them. */
static int compare_calls(const void *left, const void *right)
{
    const struct hst_call *a = *(const struct hst_call *const *)left;
    const struct hst_call *b = *(const struct hst_call *const *)right;
    return HST_COMPARE(a->caller ? a->caller->number + 1 : 0, b->caller ? b->caller->number + 1 : 0)
               ?: strcmp(a->function->name, b->function->name);
}

static bool lay_out(struct outlining *outlining)
{
    struct hst_outline *outline = outlining->outline;
    struct branch *branches = outlining->branches.items;
    if (!hst_array_reserve(&outline->frames, outlining->branches.count))
        return false;
    outline->frames.count = outlining->branches.count;
    hst_array_sort(&outline->tree.calls, compare_calls);
    hst_array_each (each, &outline->tree.calls) {
        struct branch *branch = &branches[(*each)->number];
        size_t place = 0;
        if ((*each)->caller) {
            place = branches[(*each)->caller->number].next_place;
            branches[(*each)->caller->number].next_place += branch->size;
        }
        outline->frames.items[place] = branch->frame;
        branch->next_place = place + 1;
    }
    return true;
}

int hst_outline_samples(struct hst_task *task, const struct hst_samples *samples,
                        struct hst_outline *out)
{
    struct outlining outlining = {.task = task, .outline = out};
    const struct hst_cell *event = choose_event(task, samples);
    out->event = event->name;
    out->unit = event->unit;
    out->compares = samples->compares;
    bool room = grow_tree(&outlining, samples);
    hst_tree_finish(&out->tree);
    if (room)
        add_up(&outlining);
    room = room && lay_out(&outlining);
    hst_array_free(&outlining.branches);
    hst_array_free(&outlining.labels);
    hst_array_free(&outlining.path);
    hst_buffer_free(&outlining.text);
    return room ? 0 : hst_fail_memory(&task->err);
}

void hst_outline_free(struct hst_outline *outline)
{
    hst_array_free(&outline->frames);
    hst_tree_free(&outline->tree);
}

static int read_keys(struct hst_task *task, struct hst_samples *samples)
{
    if (hst_add_keys(task) < 0)
        return hst_error_code(&task->err);
    samples->by_thread = hst_take_key(task, "thread");
    return task->grouping.keys.count ? hst_settle_names(task) : 0;
}

int hst_export_outline(struct hst_task *task, FILE *stream,
                       bool (*write)(struct hst_task *task, const struct hst_samples *samples,
                                     const struct hst_outline *outline, FILE *stream))
{
    struct hst_samples samples = {0};
    struct hst_outline outline = {0};
    int rc = read_keys(task, &samples);
    if (rc == 0)
        rc = hst_load_samples_of(task, &samples);
    if (rc == 0 && samples.stacks.count &&
        (rc = hst_outline_samples(task, &samples, &outline)) == 0) {
        const hst_int128 *total = outline.frames.items[0].total;
        if (outline.compares && !(total[HST_BASE] && total[HST_NEW]))
            rc = hst_no_data(task, "only one side has samples of %s", outline.event);
        else if (!write(task, &samples, &outline, stream))
            rc = hst_fail_memory(&task->err);
    }
    hst_outline_free(&outline);
    hst_samples_free(&samples);
    return rc;
}
