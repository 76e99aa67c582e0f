#include "recorder/flusher/mailbox.h"

#include "recorder/live/clock.h"
#include "recorder/live/live.h"

static struct mailbox {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    struct hst_requests asked;
    uint64_t answered;
    bool is_open;
    struct hst_error failure; /* Of the latest commit, or of the run's end. */
    uint64_t hard_failures;   /* Those that waiting will not cure. */
} mailbox = {.mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

static void unlock_and_tell(void)
{
    pthread_cond_broadcast(&mailbox.changed);
    pthread_mutex_unlock(&mailbox.mutex);
}

uint64_t hst_mailbox_open(void)
{
    pthread_mutex_lock(&mailbox.mutex);
    uint64_t ticket = mailbox.asked.ticket + 1;
    mailbox.asked = (struct hst_requests){.ticket = ticket};
    mailbox.is_open = true;
    mailbox.failure.code = 0;
    pthread_mutex_unlock(&mailbox.mutex);
    return ticket;
}

uint64_t hst_mailbox_ask(enum hst_request request)
{
    pthread_mutex_lock(&mailbox.mutex);
    uint64_t ticket = ++mailbox.asked.ticket;
    mailbox.asked.resets += request == HST_REQUEST_RESET;
    mailbox.asked.stop |= request == HST_REQUEST_STOP;
    pthread_mutex_unlock(&mailbox.mutex);
    hst_wake_flusher();
    return ticket;
}

int hst_mailbox_wait(uint64_t ticket, bool patient, struct hst_error *err)
{
    struct timespec deadline = hst_timespec(hst_monotonic_ns() + HST_REQUEST_WAIT_NS);
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&mailbox.mutex);
    uint64_t hard_failures = mailbox.hard_failures;
    while (mailbox.answered < ticket && mailbox.is_open &&
           (patient || hard_failures == mailbox.hard_failures) &&
           pthread_cond_clockwait(&mailbox.changed, &mailbox.mutex, CLOCK_MONOTONIC, &deadline) ==
               0) {
    }
    int rc = 0;
    if (mailbox.answered < ticket && mailbox.failure.code) {
        *err = mailbox.failure;
        rc = err->code;
    } else if (mailbox.answered < ticket && mailbox.is_open) {
        rc = hst_fail(err, HST_EBUSY,
                      "the flusher did not answer in time; a hook or the disk is slow");
    }
    pthread_mutex_unlock(&mailbox.mutex);
    pthread_setcancelstate(cancel_state, NULL);
    return rc;
}

bool hst_mailbox_is_closed(void)
{
    pthread_mutex_lock(&mailbox.mutex);
    bool is_closed = !mailbox.is_open;
    pthread_mutex_unlock(&mailbox.mutex);
    return is_closed;
}

void hst_mailbox_reset_in_child(void)
{
    mailbox =
        (struct mailbox){.mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
}

static struct hst_requests read_requests(bool takes_resets)
{
    pthread_mutex_lock(&mailbox.mutex);
    struct hst_requests requests = mailbox.asked;
    if (takes_resets)
        mailbox.asked.resets = 0;
    pthread_mutex_unlock(&mailbox.mutex);
    return requests;
}

struct hst_requests hst_mailbox_peek(void)
{
    return read_requests(false);
}

struct hst_requests hst_mailbox_take(void)
{
    return read_requests(true);
}

void hst_mailbox_answer(uint64_t ticket)
{
    pthread_mutex_lock(&mailbox.mutex);
    mailbox.answered = HST_MAX(mailbox.answered, ticket);
    mailbox.failure.code = 0;
    unlock_and_tell();
}

void hst_mailbox_report_failure(const struct hst_error *failure)
{
    pthread_mutex_lock(&mailbox.mutex);
    mailbox.failure = *failure;
    mailbox.hard_failures += failure->code != HST_EBUSY;
    unlock_and_tell();
}

void hst_mailbox_close(const struct hst_error *failure)
{
    pthread_mutex_lock(&mailbox.mutex);
    mailbox.is_open = false;
    mailbox.failure.code = 0;
    if (failure)
        mailbox.failure = *failure;
    unlock_and_tell();
}
