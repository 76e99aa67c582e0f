/* System calls, timed from the kernel's tracepoints and recorded as ops. */
#pragma once

#include "recorder/sources/pmu/event.h"

#define HST_CALL_ENTRY_POINT "raw_syscalls:sys_enter"
#define HST_CALL_EXIT_POINT "raw_syscalls:sys_exit"

enum { HST_CALL_NUMBERS = 1024 };

struct hst_call_name {
    const char *name; /* NULL ends the table. */
    long number;
};

/* Made by the build, from the C library's headers. */
extern const struct hst_call_name hst_call_names[];

/* All zeros times nothing. */
struct hst_calls {
    hst_id_list chosen;                  /* Empty for all. */
    size_t number_offset, result_offset; /* In a tracepoint's raw data. */
    hst_op **ops;                        /* By number. Each is got when it is first needed. */
};

/* Checks a list such as "read,futex", "all" or "none". */
int hst_calls_check(const char *text, struct hst_error *err);
/* Returns 1 if the list asks for any call, 0 if not, or an error code. */
int hst_calls_choose(struct hst_calls *calls, const char *text, struct hst_error *err);
/* Narrows both open events to the chosen calls. If either cannot serve, `exit` says why. */
void hst_calls_set_up(struct hst_calls *calls, struct hst_event *entry, struct hst_event *exit,
                      const char *sysfs);
void hst_calls_record(struct hst_calls *calls, int64_t number, int64_t result, uint64_t duration_ns,
                      pid_t tid);
void hst_calls_free(struct hst_calls *calls);
