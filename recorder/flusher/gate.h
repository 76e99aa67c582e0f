/*
 * Keeps fork and the flusher's use of SQLite apart. A child whose parent had a connection open
 * loses commits that it makes on its own.
 * Tracers pass through it as the flusher does, and several may be inside at once.
 *
 * (1) A fork waits for the flusher, but for at most 100 ms.
 * (2) A flusher that is waiting goes before later forks, so a storm of them cannot starve it.
 */
#pragma once

#include <stdbool.h>

void hst_gate_enter(void);
void hst_gate_leave(void);

/* Calls `when_clear` and returns true, unless the wait ran out. Either way, one of the next two. */
bool hst_gate_before_fork(void (*when_clear)(void));
void hst_gate_after_fork_in_parent(void);
void hst_gate_after_fork_in_child(void);
/* Whether the process has forked since the last call. */
bool hst_gate_take_forks(void);
