/*
 * A kill at every instruction. A child records, and ends periods, one instruction at a time. After
 * each, its segment is harvested as a dead one's: with what the child has "stored", in memory that
 * the two share, that must make each finished call exactly once.
 */
#include "basics.h"

#include "recorder/live/clock.h"
#include "recorder/live/harvest.h"
#include "recorder/live/ops.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

struct figures {
    int64_t added, calls, total_ns, spans, traced;
    int64_t buckets; /* The sum of the calls' bucket numbers. */
};

struct stored {
    int64_t period, sequence;
    struct figures figures;
};

static struct shared {
    struct stored stored[2];
    struct figures made[2];
    volatile int commits, calls; /* Their parity says which of two is in force. */
    volatile bool is_stepping;
} * shared;

static hst_counter *counter;
static hst_op *timed, *spanned;
static struct hst_harvest own;

enum { COUNTER = HST_TALLIES_MAX + 1, TIMED, SPANNED }; /* Numbered as they are first got. */

static int64_t sum_of_buckets(const struct hst_op_row *row)
{
    struct hst_histogram histogram = {0};
    if (hst_histogram_merge_blob(&histogram, row->histogram, row->histogram_size) < 0)
        return -1;
    int64_t sum = 0;
    for (uint32_t bucket = histogram.first; bucket < histogram.end; bucket++)
        sum += bucket * (int64_t)histogram.buckets[bucket - histogram.first];
    hst_histogram_free(&histogram);
    return sum;
}

static void add_snapshot(struct figures *figures, const struct hst_snapshot *snapshot)
{
    hst_array_each (row, &snapshot->counters) {
        figures->added += row->series == COUNTER ? row->delta : 0;
        figures->traced += row->series == HST_LOST_TRACE_EVENTS + 1 ? row->delta : 0;
    }
    hst_array_each (row, &snapshot->ops) {
        *(row->series == TIMED ? &figures->calls : &figures->spans) += row->calls;
        figures->total_ns += row->series == TIMED ? row->total_ns : 0;
        figures->buckets += row->series == TIMED && row->count ? sum_of_buckets(row) : 0;
    }
    hst_array_each (block, &snapshot->blocks)
        figures->traced += block->events;
}

/* ---- The child. ---- */

static void start_stepping(void)
{
    shared->is_stepping = true;
    raise(SIGSTOP);
}

static void announce(struct figures more)
{
    const struct figures *made = &shared->made[shared->calls & 1];
    shared->made[~shared->calls & 1] = (struct figures){made->added + more.added,
                                                        made->calls + more.calls,
                                                        made->total_ns + more.total_ns,
                                                        made->spans + more.spans,
                                                        made->traced + more.spans + more.traced,
                                                        made->buckets + more.buckets};
}

#define MAKE(call, ...)                                                                            \
    do {                                                                                           \
        announce((struct figures){__VA_ARGS__});                                                   \
        if (is_careful)                                                                            \
            start_stepping();                                                                      \
        call;                                                                                      \
        shared->is_stepping = false;                                                               \
        shared->calls++;                                                                           \
    } while (0)

static void record(int64_t ns, bool is_careful)
{
    MAKE(hst_op_record(timed, (uint64_t)ns, HST_OK), .calls = 1, .total_ns = ns,
         .buckets = hst_bucket_of((uint64_t)ns));
}

static void make_calls(bool is_careful)
{
    static const int64_t durations[] = {500, 9000, 700, 800, 600, 3, 0, 9000};
    for (size_t i = 0; i < HST_LENGTH(durations); i++)
        record(durations[i], is_careful);
    MAKE(hst_op_count(timed, HST_OK), .calls = 1);
    MAKE(hst_counter_add(counter, 7), .added = 7);
    for (int i = 0; i < 2; i++)
        MAKE(hst_end(hst_begin_id(spanned, 1), HST_OK), .spans = 1);
}

/* Stepped spans are slow, and take the quick way only once the op has seen slower ones. */
static void make_ordinary_spans(void)
{
    bool is_careful = false;
    for (int i = 0; i <= HST_SLOWEST_KEPT; i++)
        MAKE(hst_op_record(spanned, i ? (uint64_t)HST_HOUR : 0, HST_OK), .spans = 1, .traced = -1);
    is_careful = true;
    for (int i = 0; i < 4; i++) { /* They start at each place in a part of the ring. */
        MAKE(hst_end(hst_begin(spanned), HST_OK), .spans = 1);
        MAKE(hst_end(hst_begin_id(spanned, 1), HST_OK), .spans = 1);
    }
}

/* Calls go on between the steps, as on other threads. */
static void end_period(int64_t resets)
{
    struct hst_snapshot snapshot = {0};
    struct hst_period_end end = {.banks = 1U << hst_live_flip_banks(), .resets = resets};
    make_calls(false);
    announce((struct figures){0});
    int rc = hst_harvest_rings(&own, 1, &snapshot);
    start_stepping();
    if (rc < 0 || hst_harvest_period(&own, &end, &snapshot) < 0 ||
        hst_harvest_seal(&own, NULL, &snapshot) < 0)
        _exit(1);
    struct stored *next = &shared->stored[~shared->commits & 1];
    *next = (struct stored){own.period, own.sequence, shared->stored[shared->commits & 1].figures};
    add_snapshot(&next->figures, &snapshot);
    HST_IN_ORDER();
    shared->commits++;
    HST_IN_ORDER();
    hst_harvest_committed(&own);
    shared->is_stepping = false;
}

static void record_every_kind_of_call(void)
{
    make_calls(false); /* First uses take thousands of instructions, and count nothing. */
    hst_live_flip_banks();
    make_calls(true);
    record(INT64_C(1) << 40, true); /* Not in each period: its buckets take long to step through. */
    for (int i = 0; i < HST_BUCKET_FULL - 1; i++)
        record(100, false);
    for (int i = 0; i < 3; i++) /* The bucket fills, and a call of another length carries it. */
        record(i < 2 ? 100 : 200, true);
    for (int i = 0; i < 200; i++) /* The ring wraps. */
        make_calls(false);
    make_calls(true);
    make_ordinary_spans();
}

static void end_periods(void)
{
    for (int period = 0; period < 3; period++) {
        make_calls(false);
        end_period(period == 1);
    }
}

static void live_as_child(void (*work)(void))
{
    static struct hst_config config;
    static struct hst_segment_facts facts = {
        .run_id = "0123456789abcdef", .ring_slots = 64, .keeps_all_spans = true};
    struct hst_segment *segment;
    struct hst_error err;
    if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0)
        _exit(77);
    hst_clock_calibrate(); /* Without the CPU's counter, no span takes the quick way. */
    if (hst_segment_create(".", &facts, &segment, &err) < 0 || !hst_live_lock())
        _exit(1);
    hst_live_switch(segment, &config);
    hst_live_unlock();
    counter = hst_counter_get("counter", NULL);
    timed = hst_op_get("timed", NULL);
    spanned = hst_op_get("spanned", NULL);
    hst_harvest_start(&own, hst_segment_view(segment), HST_OWNER_SELF, 0, 0);
    raise(SIGSTOP);
    work();
    _exit(0);
}

/* ---- The parent. ---- */

static void check_as_if_dead(struct hst_view view)
{
    const struct stored *stored = &shared->stored[shared->commits & 1];
    struct hst_harvest harvest;
    struct hst_snapshot snapshot = {0};
    hst_harvest_start(&harvest, view, HST_OWNER_DEAD, stored->period, stored->sequence);
    assert_int_equal(hst_harvest_other(&harvest, NULL, 0, &snapshot), 0);
    assert_int_equal(harvest.damaged_rows + harvest.damaged_series + harvest.view.unreachable, 0);
    struct figures got = stored->figures;
    add_snapshot(&got, &snapshot);
    hst_snapshot_free(&snapshot);
    hst_harvest_free(&harvest);

    const struct figures *before = &shared->made[shared->calls & 1];
    const struct figures *after = &shared->made[~shared->calls & 1];
    const struct figures *wanted = got.calls == before->calls ? before : after;
    assert_int_equal(got.calls, wanted->calls);
    assert_int_equal(got.total_ns, wanted->total_ns);
    assert_int_equal(got.buckets, wanted->buckets);
    assert_true(got.added == before->added || got.added == after->added);
    assert_in_range(got.spans, before->spans, after->spans);
    assert_in_range(got.traced, before->traced, after->traced);
    assert_true(got.traced - before->traced <= got.spans - before->spans);
}

struct stepping {
    pid_t child;
    int status, states;
};

static int step_to_the_end(struct hst_found_segment *segment, void *context)
{
    struct stepping *stepping = context;
    size_t size = sizeof(struct hst_segment_header) + 64 * (size_t)HST_KIB; /* All that it uses. */
    static char seen[sizeof(struct hst_segment_header) + 64 * (size_t)HST_KIB];
    for (int commits = -1; WIFSTOPPED(stepping->status);) {
        assert_true(WSTOPSIG(stepping->status) == SIGTRAP || WSTOPSIG(stepping->status) == SIGSTOP);
        if (shared->is_stepping &&
            (commits != shared->commits || memcmp(seen, segment->view.header, size) != 0)) {
            memcpy(seen, segment->view.header, size);
            commits = shared->commits;
            check_as_if_dead(segment->view);
            stepping->states++;
        }
        ptrace(shared->is_stepping ? PTRACE_SINGLESTEP : PTRACE_CONT, stepping->child, NULL, NULL);
        waitpid(stepping->child, &stepping->status, 0);
    }
    return 0;
}

static void kill_at_every_instruction(void (*work)(void))
{
#ifndef __x86_64__
    skip_because("stepping never gets past an atomic operation that is a loop");
#endif
    if (getenv("TEST_SANITIZER"))
        skip_because("a sanitizer's own instructions are too many to step through");
    shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    struct stepping stepping = {.child = fork()};
    if (stepping.child == 0)
        live_as_child(work);
    waitpid(stepping.child, &stepping.status, 0);
    if (WIFEXITED(stepping.status) && WEXITSTATUS(stepping.status) == 77)
        skip_because("ptrace is not allowed");
    ptrace(PTRACE_SETOPTIONS, stepping.child, NULL, PTRACE_O_EXITKILL);

    struct hst_live_dir dir;
    assert_ok(hst_live_dir_open(".", geteuid(), false, &dir, &err));
    hst_live_dir_each(&dir, step_to_the_end, &stepping);
    hst_live_dir_close(&dir);
    assert_int_equal(stepping.status, 0);
    assert_true(stepping.states > 50);
}

static void a_kill_anywhere_in_a_call_leaves_only_that_call_in_doubt(void **state UNUSED)
{
    kill_at_every_instruction(record_every_kind_of_call);
}

static void a_kill_anywhere_in_the_end_of_a_period_leaves_nothing_in_doubt(void **state UNUSED)
{
    kill_at_every_instruction(end_periods);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_kill_anywhere_in_a_call_leaves_only_that_call_in_doubt),
        scratch_test(a_kill_anywhere_in_the_end_of_a_period_leaves_nothing_in_doubt),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
