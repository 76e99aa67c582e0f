/*
 * (1) Each domain has its own stack on each thread. They share one array, so a pop takes the last
 *     range of its domain. A full array forgets its oldest, which a program that leaks never pops.
 * (2) A range that any thread may end lies in one table, at a place that its id gives.
 */
#include "recorder/adapters/nvtx/ranges.h"

#include "recorder/adapters/nvtx/names.h"
#include "store/base/system.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { STACK_DEPTH = 256, STARTED_SLOTS = 16384, STARTED_PROBES = 256 };

#define BEING_ENDED UINT64_MAX

struct range {
    const char *domain;
    struct hst_nvtx_extras extras;
    int64_t start_ns;
    uint64_t opaque[2];
};

struct stack {
    size_t depth;
    struct range ranges[STACK_DEPTH];
};

static struct started {
    uint64_t id; /* 0 if it is free. */
    struct range range;
} started[STARTED_SLOTS];

static uint64_t last_id;
static pthread_key_t stack_key;
static bool has_stack_key;

void hst_nvtx_ranges_start(void)
{
    has_stack_key = pthread_key_create(&stack_key, free) == 0;
}

static struct hst_activity marker(const char *domain, const char *name, uint32_t flags)
{
    return (struct hst_activity){.size = sizeof(struct hst_activity),
                                 .kind = HST_ACTIVITY_MARKER,
                                 .flags = flags,
                                 .name = name,
                                 .labels = domain};
}

struct fields {
    struct hst_field list[3];
    char color[8];
};

static void add_extras(struct hst_activity *activity, const struct hst_nvtx_extras *extras,
                       struct fields *fields)
{
    struct hst_field *next = fields->list;
    if (extras->payload.key)
        *next++ = extras->payload;
    if (extras->category &&
        !(activity->category = hst_nvtx_category(activity->labels, extras->category)))
        *next++ = hst_field_unsigned("category", extras->category);
    if (extras->has_color) {
        memcpy(fields->color, "#rrggbb", sizeof(fields->color));
        for (int i = 0; i < 6; i++)
            fields->color[6 - i] = "0123456789abcdef"[extras->color >> 4 * i & 15];
        *next++ = hst_field_text("color", fields->color);
    }
    activity->fields = fields->list;
    activity->field_count = (uint32_t)(next - fields->list);
}

void hst_nvtx_mark(const char *domain, const char *name, const struct hst_nvtx_extras *extras)
{
    struct hst_activity activity = marker(domain, name, HST_ACTIVITY_INSTANT);
    struct fields fields;
    activity.start_ns = hst_wall_ns();
    add_extras(&activity, extras, &fields);
    hst_recorder->record(&activity);
}

static void begin(struct range *range, struct hst_activity activity,
                  const struct hst_nvtx_extras *extras)
{
    range->domain = activity.labels;
    range->extras = *extras;
    hst_recorder->begin(&activity);
    range->start_ns = activity.start_ns;
    memcpy(range->opaque, activity.opaque, sizeof(range->opaque));
}

static void end(const struct range *range, uint32_t flags)
{
    struct hst_activity activity = marker(range->domain, NULL, flags);
    struct fields fields;
    activity.start_ns = range->start_ns;
    memcpy(activity.opaque, range->opaque, sizeof(range->opaque));
    add_extras(&activity, &range->extras, &fields);
    hst_recorder->end(&activity);
}

/* NULL if there is no memory for it. */
static struct stack *own_stack(void)
{
    struct stack *stack = has_stack_key ? pthread_getspecific(stack_key) : NULL;
    if (stack || !has_stack_key)
        return stack;
    int saved_errno = errno;
    if ((stack = calloc(1, sizeof(*stack))) && pthread_setspecific(stack_key, stack) != 0) {
        free(stack);
        stack = NULL;
    }
    errno = saved_errno;
    return stack;
}

static int level_of(const struct stack *stack, size_t place)
{
    int level = 0;
    for (size_t i = 0; i < place; i++)
        level += stack->ranges[i].domain == stack->ranges[place].domain;
    return level;
}

static void remove_range(struct stack *stack, size_t place)
{
    if (place < --stack->depth)
        memmove(&stack->ranges[place], &stack->ranges[place + 1],
                (stack->depth - place) * sizeof(*stack->ranges));
}

int hst_nvtx_push(const char *domain, const char *name, const struct hst_nvtx_extras *extras)
{
    struct stack *stack = own_stack();
    if (!stack)
        return -1;
    if (stack->depth == STACK_DEPTH)
        remove_range(stack, 0);
    begin(&stack->ranges[stack->depth], marker(domain, name, 0), extras);
    return level_of(stack, stack->depth++);
}

int hst_nvtx_pop(const char *domain)
{
    struct stack *stack = own_stack();
    for (size_t place = stack ? stack->depth : 0; place--;) {
        if (stack->ranges[place].domain == domain) {
            end(&stack->ranges[place], 0);
            int level = level_of(stack, place);
            remove_range(stack, place);
            return level;
        }
    }
    hst_recorder->count_invalid(1);
    return -1;
}

static bool swap_id(struct started *slot, uint64_t expected, uint64_t id)
{
    return __atomic_compare_exchange_n(&slot->id, &expected, id, false, __ATOMIC_ACQ_REL,
                                       __ATOMIC_RELAXED);
}

uint64_t hst_nvtx_start(const char *domain, const char *name, const struct hst_nvtx_extras *extras)
{
    /* The steps grow, so that a stretch of ranges that stay open is soon left behind. */
    for (uint64_t step = 1; step <= STARTED_PROBES; step++) {
        uint64_t id = __atomic_add_fetch(&last_id, step, __ATOMIC_RELAXED);
        struct started *slot = &started[id % STARTED_SLOTS];
        if (swap_id(slot, 0, id)) {
            begin(&slot->range, marker(domain, name, HST_ACTIVITY_ASYNC), extras);
            return id;
        }
    }
    hst_recorder->dropped(1);
    return 0;
}

void hst_nvtx_end(uint64_t id)
{
    struct started *slot = &started[id % STARTED_SLOTS];
    if (!id)
        return;
    if (id == BEING_ENDED || !swap_id(slot, id, BEING_ENDED)) {
        hst_recorder->count_invalid(1);
        return;
    }
    end(&slot->range, HST_ACTIVITY_ASYNC);
    __atomic_store_n(&slot->id, 0, __ATOMIC_RELEASE);
}
