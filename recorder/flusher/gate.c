#include "recorder/flusher/gate.h"

#include "recorder/live/clock.h"

#include <pthread.h>

#define FORK_WAIT_NS (90 * HST_MS) /* Leaves time to close the connection. */

static struct gate {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    unsigned forks;           /* Under way. */
    unsigned waiting, inside; /* Of those who use SQLite. */
    bool has_forked;
    unsigned turns; /* That they have had. */
} gate = {.mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

void hst_gate_enter(void)
{
    pthread_mutex_lock(&gate.mutex);
    gate.waiting++;
    while (gate.forks)
        pthread_cond_wait(&gate.changed, &gate.mutex);
    gate.waiting--;
    gate.inside++;
    pthread_mutex_unlock(&gate.mutex);
}

void hst_gate_leave(void)
{
    pthread_mutex_lock(&gate.mutex);
    gate.inside--;
    gate.turns++;
    pthread_cond_broadcast(&gate.changed);
    pthread_mutex_unlock(&gate.mutex);
}

bool hst_gate_before_fork(void (*when_clear)(void))
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    struct timespec deadline = hst_timespec(hst_monotonic_ns() + FORK_WAIT_NS);
    pthread_mutex_lock(&gate.mutex);
    int rc = 0;
    for (unsigned turns = gate.turns; rc == 0 && gate.waiting && turns == gate.turns;)
        rc = pthread_cond_clockwait(&gate.changed, &gate.mutex, CLOCK_MONOTONIC, &deadline);
    gate.forks++;
    while (rc == 0 && gate.inside)
        rc = pthread_cond_clockwait(&gate.changed, &gate.mutex, CLOCK_MONOTONIC, &deadline);
    bool is_clear = !gate.inside;
    if (is_clear)
        when_clear();
    pthread_mutex_unlock(&gate.mutex);
    pthread_setcancelstate(cancel_state, NULL);
    return is_clear;
}

void hst_gate_after_fork_in_parent(void)
{
    pthread_mutex_lock(&gate.mutex);
    gate.forks--;
    gate.has_forked = true;
    pthread_cond_broadcast(&gate.changed);
    pthread_mutex_unlock(&gate.mutex);
}

void hst_gate_after_fork_in_child(void)
{
    gate = (struct gate){.mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
}

bool hst_gate_take_forks(void)
{
    pthread_mutex_lock(&gate.mutex);
    bool has_forked = gate.has_forked;
    gate.has_forked = false;
    pthread_mutex_unlock(&gate.mutex);
    return has_forked;
}
