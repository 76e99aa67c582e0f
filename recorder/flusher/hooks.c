#include "recorder/flusher/hooks.h"

#include "recorder/base/last_error.h"
#include "recorder/live/live.h"

struct hst_hook {
    void (*call)(void *context);
    void *context;
    int64_t interval_ns, due_ns;
    bool is_removed; /* By itself, so it is freed when it returns. */
    struct hst_hook *next;
};

/* Under the live lock. */
static struct hst_hook *hooks;
static struct hst_hook *running;

hst_hook *hst_hook_add(uint64_t interval_ms, void (*call)(void *context), void *context)
{
    struct hst_error err;
    struct hst_hook *hook = call ? malloc(sizeof(*hook)) : NULL;
    if (!hook || !hst_live_lock()) {
        free(hook);
        hst_error_set(&err, HST_EINVAL, "%s", call ? "out of memory" : "a hook needs a function");
        hst_keep_error(&err);
        return NULL;
    }
    int64_t interval_ns = hst_saturate((hst_int128)interval_ms * HST_MS);
    *hook = (struct hst_hook){.call = call,
                              .context = context,
                              .interval_ns = interval_ns,
                              .due_ns = hst_add(hst_monotonic_ns(), interval_ns)};
    struct hst_hook **end = &hooks;
    while (*end)
        end = &(*end)->next;
    *end = hook;
    hst_live_unlock();
    hst_wake_flusher();
    return hook;
}

static void free_hook(struct hst_hook *hook)
{
    for (struct hst_hook **link = &hooks; *link; link = &(*link)->next) {
        if (*link == hook) {
            *link = hook->next;
            free(hook);
            return;
        }
    }
}

void hst_hook_remove(hst_hook *hook)
{
    if (!hook || !hst_live_lock())
        return;
    hook->call = NULL;
    while (running == hook && !hst_is_flusher) {
        hst_live_unlock();
        hst_sleep_ns(100 * HST_US);
        hst_live_lock();
    }
    if (running == hook)
        hook->is_removed = true;
    else
        free_hook(hook);
    hst_live_unlock();
}

/* Under the lock, which it lets go of meanwhile. Returns the hook that now follows. */
static struct hst_hook *run(struct hst_hook *hook)
{
    void (*call)(void *) = hook->call;
    running = hook;
    hst_live_unlock();
    if (call)
        call(hook->context);
    hst_live_lock();
    running = NULL;
    struct hst_hook *next = hook->next;
    if (hook->is_removed)
        free_hook(hook);
    return next;
}

int64_t hst_hooks_run_due(int64_t now_ns)
{
    int64_t next_due_ns = INT64_MAX;
    hst_live_lock();
    for (struct hst_hook *hook = hooks; hook;) {
        bool is_due = hook->interval_ns && hook->due_ns <= now_ns;
        /* It keeps its rhythm, but does not make up for calls that it missed. */
        if (is_due)
            hook->due_ns += ((now_ns - hook->due_ns) / hook->interval_ns + 1) * hook->interval_ns;
        if (hook->interval_ns)
            next_due_ns = HST_MIN(next_due_ns, hook->due_ns);
        hook = is_due ? run(hook) : hook->next;
    }
    hst_live_unlock();
    return next_due_ns;
}

void hst_hooks_run_before_snapshot(void)
{
    hst_live_lock();
    for (struct hst_hook *hook = hooks; hook;)
        hook = hook->interval_ns ? hook->next : run(hook);
    hst_live_unlock();
}

void hst_hooks_reset_in_child(void)
{
    running = NULL;
    hst_is_flusher = false;
}
