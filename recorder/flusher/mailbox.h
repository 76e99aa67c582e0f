/*
 * How the host's threads ask things of the flusher and hear back. Every wait is bounded, and a
 * request stands even if its wait has run out.
 */
#pragma once

#include "store/base/error.h"
#include "store/base/numbers.h"

#include <stdbool.h>

#define HST_REQUEST_WAIT_NS (5 * HST_SECOND)

enum hst_request { HST_REQUEST_FLUSH, HST_REQUEST_RESET, HST_REQUEST_STOP };

/* All that has been asked, up to a ticket. */
struct hst_requests {
    uint64_t ticket;
    int64_t resets;
    bool stop;
};

/* For a new flusher. Its first answer is to the ticket that this returns. */
uint64_t hst_mailbox_open(void);
/* Also wakes the flusher. Returns the ticket. */
uint64_t hst_mailbox_ask(enum hst_request request);
/* Waits for the answer. With `patient`, a failed commit does not end the wait. */
int hst_mailbox_wait(uint64_t ticket, bool patient, struct hst_error *err);
/* Whether there is no flusher, or it has done the last of its work. */
bool hst_mailbox_is_closed(void);
void hst_mailbox_reset_in_child(void);

/* For the flusher. */
struct hst_requests hst_mailbox_peek(void);
/* As peek, and the resets are then the caller's. */
struct hst_requests hst_mailbox_take(void);
void hst_mailbox_answer(uint64_t ticket);
void hst_mailbox_report_failure(const struct hst_error *failure);
/* Answers all requests, now and later: with the failure, if that is not NULL. */
void hst_mailbox_close(const struct hst_error *failure);
