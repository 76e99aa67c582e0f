/*
 * (1) Calls are recorded through handles like any other op, so switches, resets, incidents and
 *     recovery apply to them too.
 * (2) The kernel filters, so calls that were not chosen take no room in a ring.
 */
#include "recorder/sources/pmu/calls.h"

#include "store/base/text.h"

#include <errno.h>
#include <stdio.h>
#include <sys/ioctl.h>

enum { ERRNO_MAX = 4095, FIRST_RESTART = 512, LAST_RESTART = 516 };

static int add_call(struct hst_calls *calls, const char *name, struct hst_error *err)
{
    struct hst_nearest nearest = {.typed = name};
    for (const struct hst_call_name *call = hst_call_names; call->name; call++) {
        if (strcmp(call->name, name) == 0)
            return hst_array_push(&calls->chosen, (int)call->number) ? 0 : hst_fail_memory(err);
        hst_nearest_offer(&nearest, call->name);
    }
    return hst_fail_unknown(err, "system call", &nearest);
}

int hst_calls_choose(struct hst_calls *calls, const char *text, struct hst_error *err)
{
    static const char separators[] = ", \t\r\n";
    static const char *const everything[] = {"all", "true", "on", NULL};
    static const char *const nothing[] = {"none", "false", "off", NULL};
    bool wants_all = false;
    for (const char *at = text ?: ""; *(at += strspn(at, separators));) {
        char name[64];
        snprintf(name, sizeof(name), "%.*s", (int)strcspn(at, separators), at);
        at += strcspn(at, separators);
        if (hst_word_index(everything, name) >= 0)
            wants_all = true;
        else if (hst_word_index(nothing, name) < 0 && add_call(calls, name, err) < 0)
            return hst_error_code(err);
    }
    calls->chosen.count = wants_all ? 0 : calls->chosen.count;
    hst_id_list_settle(&calls->chosen);
    if (!wants_all && !calls->chosen.count)
        return 0;
    calls->ops = calloc(HST_CALL_NUMBERS, sizeof(*calls->ops));
    return calls->ops ? 1 : hst_fail_memory(err);
}

int hst_calls_check(const char *text, struct hst_error *err)
{
    struct hst_calls calls = {0};
    int rc = hst_calls_choose(&calls, text, err);
    hst_calls_free(&calls);
    return rc < 0 ? rc : 0;
}

/* Returns 0 or an errno. */
static int set_filter(const struct hst_calls *calls, struct hst_event *event)
{
    if (!calls->chosen.count)
        return 0;
    struct hst_buffer filter = {0};
    hst_array_each (number, &calls->chosen)
        hst_buffer_printf(&filter, "%sid==%d", filter.size ? "||" : "", *number);
    const char *text = hst_buffer_text(&filter);
    int failure =
        filter.failed ? ENOMEM : hst_meter_control(&event->meter, PERF_EVENT_IOC_SET_FILTER, text);
    hst_buffer_free(&filter);
    hst_meter_refresh(&event->meter); /* What it counted before that is left out. */
    hst_array_each (part, &event->meter.parts)
        part->stored = part->read = part->total;
    return failure;
}

void hst_calls_set_up(struct hst_calls *calls, struct hst_event *entry, struct hst_event *exit,
                      const char *sysfs)
{
    if (entry->status != HST_EVENT_OK)
        hst_event_refuse(exit, entry->status, "%s", entry->detail);
    if (exit->status != HST_EVENT_OK)
        return;
    /* Real-time kernels have more common fields before these. */
    int number_offset = hst_tracepoint_offset(sysfs, HST_CALL_EXIT_POINT, "long id");
    int result_offset = hst_tracepoint_offset(sysfs, HST_CALL_EXIT_POINT, "long ret");
    calls->number_offset = (size_t)number_offset;
    calls->result_offset = (size_t)result_offset;
    int failure = set_filter(calls, entry) ?: set_filter(calls, exit);
    char text[128];
    if (number_offset < 0 || result_offset < 0)
        hst_event_refuse(exit, HST_EVENT_UNSUPPORTED,
                         "tracefs does not describe " HST_CALL_EXIT_POINT
                         "; let this user read its format");
    else if (failure)
        hst_event_refuse(exit, HST_EVENT_FAILED, "cannot choose among the calls: %s; ask for all",
                         strerror_r(failure, text, sizeof(text)));
}

static enum hst_outcome outcome_of(int64_t result)
{
    if (result >= 0 || result < -ERRNO_MAX)
        return HST_OK;
    if (result == -ETIMEDOUT || result == -ETIME)
        return HST_TIMEOUT;
    bool is_for_later = result == -EAGAIN || result == -EINTR || result == -EINPROGRESS ||
                        (result <= -FIRST_RESTART && result >= -LAST_RESTART);
    return is_for_later ? HST_EMPTY : HST_FAIL;
}

static hst_op *get_op(int64_t number)
{
    char name[80];
    snprintf(name, sizeof(name), "syscall.%d", (int)number);
    for (const struct hst_call_name *call = hst_call_names; call->name; call++)
        if (call->number == number)
            snprintf(name, sizeof(name), "syscall.%s", call->name);
    return hst_op_get(name, NULL);
}

void hst_calls_record(struct hst_calls *calls, int64_t number, int64_t result, uint64_t duration_ns,
                      pid_t tid)
{
    if (number < 0 || number >= HST_CALL_NUMBERS ||
        (calls->chosen.count && !hst_id_list_has(&calls->chosen, (int)number)))
        return;
    if (!calls->ops[number])
        calls->ops[number] = get_op(number);
    hst_op_record_id(calls->ops[number], duration_ns, outcome_of(result), (uint64_t)tid);
}

void hst_calls_free(struct hst_calls *calls)
{
    for (size_t i = 0; calls->ops && i < HST_CALL_NUMBERS; i++)
        if (calls->ops[i])
            hst_op_release(calls->ops[i]);
    free(calls->ops);
    hst_array_free(&calls->chosen);
    *calls = (struct hst_calls){0};
}
