#include "recorder/adapters/drain.h"

#include "recorder/config/choice.h"
#include "store/base/numbers.h"
#include "store/base/system.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#define ROUND_NS (100 * HST_MS)
#define HOST_WAIT_NS (4 * HST_SECOND)
#define BUFFERS_BYTES_MAX (128 * (size_t)HST_MIB)

enum { SPARES_KEPT = 4 };

struct buffer {
    struct buffer *next;
    size_t valid_bytes;
    _Alignas(16) uint8_t records[]; /* Both vendors need a multiple of 8. */
};

static const struct hst_vendor *vendor;
static pid_t owner;
static uint32_t kinds_on, kinds_refused;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
/* Under the mutex. */
static struct buffer *full, **full_end = &full, *spares;
static size_t spare_count;
static uint64_t refusals;
static uint64_t rounds_asked, rounds_answered;
static bool is_ending, has_ended;
/* Changed under the mutex, and also read without it. */
static _Atomic size_t buffer_count, impatient_hosts;

uint32_t hst_drain_patience(void)
{
    return impatient_hosts || buffer_count * vendor->buffer_bytes > BUFFERS_BYTES_MAX / 2
               ? 0
               : HST_ACTIVITY_MAY_WAIT;
}

static bool is_owner(void)
{
    return __atomic_load_n(&owner, __ATOMIC_ACQUIRE) == getpid();
}

static struct buffer *take_spare(void)
{
    struct buffer *buffer = spares;
    if (buffer) {
        spares = buffer->next;
        spare_count--;
    } else if (!has_ended && (buffer_count + 1) * vendor->buffer_bytes <= BUFFERS_BYTES_MAX) {
        buffer = malloc(sizeof(*buffer) + vendor->buffer_bytes);
        buffer_count += buffer != NULL;
    }
    refusals += !buffer;
    return buffer;
}

void hst_drain_lend(uint8_t **buffer, size_t *size, size_t *most_records)
{
    int saved_errno = errno;
    struct buffer *lent = NULL;
    if (is_owner()) {
        pthread_mutex_lock(&mutex);
        lent = take_spare();
        pthread_mutex_unlock(&mutex);
    }
    *buffer = lent ? lent->records : NULL;
    *size = lent ? vendor->buffer_bytes : 0;
    *most_records = 0;
    errno = saved_errno;
}

void hst_drain_take(uint8_t *buffer, size_t valid_bytes)
{
    if (!buffer || !is_owner()) /* MSPTI also hands back what it was refused. */
        return;
    struct buffer *taken = (struct buffer *)(buffer - offsetof(struct buffer, records));
    taken->next = NULL;
    taken->valid_bytes = HST_MIN(valid_bytes, vendor->buffer_bytes);
    pthread_mutex_lock(&mutex);
    *full_end = taken;
    full_end = &taken->next;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&mutex);
}

static void decode(struct buffer *buffer)
{
    int rc = vendor->end_of_buffer;
    for (const void *record = NULL;
         buffer->valid_bytes &&
         (rc = vendor->next_record(buffer->records, buffer->valid_bytes, &record)) == 0;)
        vendor->decode(record);
    if (rc != vendor->end_of_buffer) /* Nothing says how many followed the bad one. */
        hst_recorder->count_invalid(1);
}

static void retire(struct buffer *buffer)
{
    pthread_mutex_lock(&mutex);
    bool is_kept = spare_count < SPARES_KEPT;
    if (is_kept) {
        buffer->next = spares;
        spares = buffer;
        spare_count++;
    } else {
        buffer_count--;
    }
    pthread_mutex_unlock(&mutex);
    if (!is_kept)
        free(buffer);
}

static void decode_full_buffers(void)
{
    pthread_mutex_lock(&mutex);
    struct buffer *buffer = full;
    uint64_t refused = refusals;
    full = NULL;
    full_end = &full;
    refusals = 0;
    pthread_mutex_unlock(&mutex);
    hst_recorder->dropped(vendor->dropped(refused));
    for (struct buffer *next; buffer; buffer = next) {
        next = buffer->next;
        decode(buffer);
        retire(buffer);
    }
}

/* One of our kinds is on if any of the vendor's that give it is: old libraries lack some. */
static void follow_kinds(uint32_t wanted)
{
    uint32_t tried = 0;
    uint32_t started = 0;
    int error = 0;
    for (const struct hst_vendor_kind *kind = vendor->kinds; kind->ours; kind++) {
        bool on = wanted & kind->ours;
        if (on == !!(kinds_on & kind->ours) || kinds_refused & kind->ours)
            continue;
        int rc = vendor->switch_kind(kind->theirs, on);
        tried |= on ? kind->ours : 0;
        started |= on && rc == 0 ? kind->ours : 0;
        error = rc ? rc : error;
    }
    kinds_on = (kinds_on & wanted) | started;
    if (tried == started)
        return;
    kinds_refused |= tried & ~started;
    struct hst_buffer reason = {0};
    hst_buffer_add_text(&reason, "the library refused to record ");
    hst_kinds_spell(&reason, kinds_refused);
    hst_buffer_printf(&reason, ", with the error %d", error);
    hst_recorder->fail(vendor->name, hst_buffer_text(&reason));
    hst_buffer_free(&reason);
}

static bool wait_until(int64_t deadline_ns)
{
    struct timespec deadline = {deadline_ns / HST_SECOND, deadline_ns % HST_SECOND};
    return pthread_cond_clockwait(&changed, &mutex, CLOCK_MONOTONIC, &deadline) == 0;
}

static void *run_rounds(void *unused)
{
    prctl(PR_SET_NAME, "hindstat-drain");
    int64_t due_ns = hst_monotonic_ns() + ROUND_NS;
    for (bool is_last = false; !is_last;) {
        pthread_mutex_lock(&mutex);
        while (!full && rounds_answered == rounds_asked && wait_until(due_ns)) {
        }
        uint64_t asked = rounds_asked;
        bool is_due = asked != rounds_answered || hst_monotonic_ns() >= due_ns;
        is_last = is_ending;
        pthread_mutex_unlock(&mutex);

        if (is_due) {
            /* MSPTI fetches the last records from the device as their kind is switched off. */
            follow_kinds(is_last ? 0 : hst_recorder->kinds());
            vendor->flush(is_last);
            due_ns = hst_monotonic_ns() + ROUND_NS;
        }
        decode_full_buffers();
        if (is_last)
            vendor->leave();

        pthread_mutex_lock(&mutex);
        rounds_answered = asked;
        has_ended = is_last;
        pthread_cond_broadcast(&changed);
        pthread_mutex_unlock(&mutex);
    }
    return unused;
}

static bool wait_for_answer(uint64_t round, int64_t wait_ns)
{
    int64_t deadline_ns = hst_monotonic_ns() + wait_ns;
    while (!has_ended && rounds_answered < round)
        if (!wait_until(deadline_ns))
            return false;
    return true;
}

/* Under the mutex. False if the wait ran out. */
static bool ask_for_round(bool is_last)
{
    is_ending = is_last;
    uint64_t round = ++rounds_asked;
    pthread_cond_broadcast(&changed);
    if (wait_for_answer(round, HOST_WAIT_NS / 4))
        return true;
    impatient_hosts++;
    bool is_answered = wait_for_answer(round, HOST_WAIT_NS - HOST_WAIT_NS / 4);
    impatient_hosts--;
    return is_answered;
}

static void await_round(bool is_last)
{
    if (!is_owner())
        return;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&mutex);
    bool is_stuck = !is_ending && !ask_for_round(is_last);
    pthread_mutex_unlock(&mutex);
    if (is_stuck && is_last)
        hst_recorder->fail(vendor->name, "its last records did not come in time for the exit");
    pthread_setcancelstate(cancel_state, NULL);
}

static void drain_now(void)
{
    await_round(false);
}

void hst_drain_finish(void)
{
    await_round(true);
}

static bool start_thread(void)
{
    sigset_t all;
    sigset_t before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool has_started = pthread_create(&thread, NULL, run_rounds, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (has_started)
        pthread_detach(thread);
    return has_started;
}

void hst_drain_start(const struct hst_vendor *given)
{
    vendor = given;
    __atomic_store_n(&owner, getpid(), __ATOMIC_RELEASE);
    follow_kinds(hst_recorder->kinds());
    if (kinds_on || !kinds_refused) {
        if (start_thread()) {
            hst_recorder->add_drain(drain_now);
            atexit(hst_drain_finish); /* After the recorder's handler, so it runs before that. */
            return;
        }
        hst_recorder->fail(vendor->name, "cannot start a thread");
        follow_kinds(0);
    }
    pthread_mutex_lock(&mutex);
    is_ending = has_ended = true;
    pthread_mutex_unlock(&mutex);
    vendor->leave();
}
