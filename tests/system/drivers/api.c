/*
 * A host that makes the calls that it is told to; see tests/system/host.py. A command is a line of
 * words between tabs, and is answered by a line with a number. These take another command:
 *
 *     repeat N COMMAND           with a # that ends a word replaced by 0, 1, ...
 *     on THREAD COMMAND          on a thread that lasts until end_thread
 *     crowd N COMMAND            on N threads that all live until the last has done it
 *     hook PLACE MS COMMAND      as a hook
 *     watchdog PLACE NAME MS [COMMAND]
 *
 * It fails if a call that must keep errno does not.
 */
#include "tests/system/drivers/api_activity.h"
#include "tests/system/drivers/api_host.h"
#include "tests/system/drivers/api_tracks.h"

#include <inttypes.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/wait.h>

/* NOLINTBEGIN(misc-no-recursion): commands hold commands. */

enum { WORDS_MAX = 40, THREADS = 8, CALLBACKS = 8 };

static int64_t run(char **words);

static struct worker {
    pthread_t thread;
    bool exists;
    sem_t asked, done;
    char **words; /* NULL ends it. */
    int64_t result;
} workers[THREADS];

static struct callback {
    void *_Atomic handle;
    char *words[WORDS_MAX];
    _Atomic int64_t began, ended, result;
} callbacks[CALLBACKS];

static void *work(void *argument)
{
    for (struct worker *worker = argument; sem_wait(&worker->asked) == 0 && worker->words;) {
        worker->result = run(worker->words);
        sem_post(&worker->done);
    }
    return NULL;
}

static int64_t run_on(struct worker *worker, char **words)
{
    if (!worker->exists && (sem_init(&worker->asked, 0, 0) || sem_init(&worker->done, 0, 0) ||
                            pthread_create(&worker->thread, NULL, work, worker)))
        errx(1, "cannot start a thread");
    worker->exists = words;
    worker->words = words;
    sem_post(&worker->asked);
    if (!words)
        return pthread_join(worker->thread, NULL);
    sem_wait(&worker->done);
    return worker->result;
}

struct crowd {
    char **words;
    sem_t done, may_leave;
};

static void *work_in_crowd(void *argument)
{
    struct crowd *crowd = argument;
    run(crowd->words);
    sem_post(&crowd->done);
    sem_wait(&crowd->may_leave);
    return NULL;
}

/* -1 if the threads could not all be started. */
static int64_t run_in_crowd(uint64_t size, char **words)
{
    struct crowd crowd = {.words = words};
    pthread_t *threads = calloc(size, sizeof(*threads));
    pthread_attr_t small;
    if (!threads || sem_init(&crowd.done, 0, 0) || sem_init(&crowd.may_leave, 0, 0) ||
        pthread_attr_init(&small) || pthread_attr_setstacksize(&small, 256 << 10))
        errx(1, "cannot prepare a crowd");
    uint64_t started = 0;
    for (; started < size && !pthread_create(&threads[started], &small, work_in_crowd, &crowd);
         started++)
        sem_wait(&crowd.done);
    for (uint64_t i = 0; i < started; i++)
        sem_post(&crowd.may_leave);
    for (uint64_t i = 0; i < started; i++)
        pthread_join(threads[i], NULL);
    free(threads);
    return started == size ? 0 : -1;
}

static int64_t repeat(uint64_t times, char **words)
{
    int64_t result = 0;
    for (uint64_t time = 0; time < times; time++) {
        char texts[WORDS_MAX][64];
        char *filled[WORDS_MAX] = {0};
        for (size_t i = 0; (filled[i] = words[i]); i++)
            if (strchr(words[i], '#'))
                snprintf(filled[i] = texts[i], sizeof(texts[i]), "%.*s%" PRIu64,
                         (int)strcspn(words[i], "#"), words[i], time);
        result = run(filled);
    }
    return result;
}

static void call_back(void *context)
{
    struct callback *callback = context;
    callback->began++;
    callback->result = run(callback->words);
    callback->ended++;
}

static struct callback *keep_command(uint64_t place, char **words)
{
    for (size_t i = 0; words[i]; i++)
        callbacks[place].words[i] = strdup(words[i]);
    return &callbacks[place];
}

static bool keep_handle(struct callback *callback, void *handle)
{
    callback->handle = handle;
    return handle;
}

static bool call_callback(char **words, int64_t *result)
{
    struct callback *callback = &callbacks[words[1] ? NUMBER(1) % CALLBACKS : 0];
    if (IS("hook"))
        *result = keep_handle(callback, hst_hook_add(NUMBER(2), words[3] ? call_back : NULL,
                                                     keep_command(NUMBER(1), words + 3)));
    else if (IS("hook_remove"))
        hst_hook_remove(callback->handle);
    else if (IS("watchdog"))
        *result = keep_handle(callback,
                              hst_watchdog_start(TEXT(2), NUMBER(3), words[4] ? call_back : NULL,
                                                 keep_command(NUMBER(1), words + 4)));
    else if (IS("beat"))
        hst_watchdog_beat(callback->handle);
    else if (IS("watchdog_stop"))
        hst_watchdog_stop(callback->handle);
    else if (IS("calls_began"))
        *result = callback->began;
    else if (IS("calls_ended"))
        *result = callback->ended;
    else if (IS("last_result"))
        *result = callback->result;
    else
        return false;
    return true;
}

/* The child answers with its pid, and takes the commands. Its parent answers its `exit`. */
static int64_t hand_over_to_child(void)
{
    int status = 0;
    pid_t child = fork();
    if (child == 0)
        return getpid();
    if (child < 0 || waitpid(child, &status, 0) < 0)
        err(1, "fork");
    return status;
}

static bool call_process(char **words, int64_t *result)
{
    if (IS("repeat"))
        *result = repeat(NUMBER(1), words + 2);
    else if (IS("crowd"))
        *result = run_in_crowd(NUMBER(1), words + 2);
    else if (IS("on"))
        *result = run_on(&workers[NUMBER(1)], words + 2);
    else if (IS("end_thread"))
        *result = run_on(&workers[NUMBER(1)], NULL);
    else if (IS("fork"))
        *result = hand_over_to_child();
    else if (IS("exit"))
        exit((int)NUMBER(1));
    else if (IS("pthread_exit"))
        pthread_exit(NULL);
    else
        return false;
    return true;
}

static int64_t run(char **words)
{
    int64_t result = 0;
    errno = EDOM;
    if (call_counter(words, &result) || call_op(words, &result) || call_gauge(words, &result) ||
        call_span(words) || call_activity(words)) {
        if (errno != EDOM)
            err(1, "%s changed errno", words[0]);
    } else if (!call_run(words, &result) && !call_callback(words, &result) &&
               !call_process(words, &result) && !call_host(words, &result) &&
               !call_tracer(words, &result) && !call_activity_switch(words, &result)) {
        errx(1, "there is no command %s", words[0]);
    }
    return result;
}

/* NOLINTEND(misc-no-recursion) */

int main(void)
{
    static char line[1 << 21];
    while (fgets(line, sizeof(line), stdin)) {
        char *words[WORDS_MAX + 1] = {0};
        line[strcspn(line, "\n")] = '\0';
        char *rest = line;
        for (size_t i = 0; i < WORDS_MAX && rest; i++)
            words[i] = strsep(&rest, "\t");
        if (strcmp(line, "error") == 0)
            puts(hst_last_error());
        else
            printf("%" PRId64 "\n", run(words));
        fflush(stdout);
    }
    for (size_t i = 0; i < THREADS; i++)
        if (workers[i].exists)
            run_on(&workers[i], NULL);
    return 0;
}
