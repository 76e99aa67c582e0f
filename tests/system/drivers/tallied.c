/*
 * Records a fixed round of calls, and counts each one that returns in a mapped file of its own,
 * $TALLY.PID, which outlives a kill. tally.py works out from those counts what the store must hold.
 *
 * Each argument is a command, and so is each line of standard input after them. Each is answered
 * with a line: its result, then the error if there is one.
 */
#include <hindstat/hindstat.h>

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WORKERS = 8, BURST_ROUNDS = 40, BURSTS_PER_THREAD = 8 };
enum { ADD, RECORD, COUNT, SET, BEGIN, END, SHARE, BRIEF_ADD, BRIEF_COUNT, ROUND };

/* Worker 0 is the main thread. */
static struct worker {
    char labels[16];
    hst_counter *items, *shared;
    hst_op *timed, *untimed, *request;
    hst_gauge *level;
    hst_span span;
    _Atomic uint64_t *finished;
} workers[WORKERS];

static pthread_t background[WORKERS + 1];
static int background_count;
static atomic_bool should_rest;

static void need(bool condition, const char *what)
{
    if (!condition) {
        perror(what);
        _exit(70);
    }
}

static void open_tally(void)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s.%d", getenv("TALLY"), getpid());
    size_t size = WORKERS * sizeof(uint64_t);
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL, 0600);
    need(fd >= 0 && ftruncate(fd, (off_t)size) == 0, path);
    _Atomic uint64_t *counts = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    need(counts != MAP_FAILED, path);
    close(fd);
    for (int i = 0; i < WORKERS; i++)
        workers[i].finished = &counts[i];
}

static void get_handles(struct worker *worker)
{
    snprintf(worker->labels, sizeof(worker->labels), "worker=%d", (int)(worker - workers));
    worker->items = hst_counter_get("t.items", worker->labels);
    worker->shared = hst_counter_get("t.shared", NULL);
    worker->timed = hst_op_get("t.timed", worker->labels);
    worker->untimed = hst_op_get("t.untimed", worker->labels);
    worker->request = hst_op_get("t.request", worker->labels);
    worker->level = hst_gauge_get("t.level", worker->labels);
}

/* The brief series are released at once, so that they end, and their places are reused. */
static void make_call(struct worker *worker, uint64_t round, int call)
{
    uint64_t phase = round % 12;
    if (call == ADD) {
        hst_counter_add(worker->items, phase + 1);
    } else if (call == RECORD) {
        hst_op_record(worker->timed, 100 + phase * phase * 1000, phase % 3 ? HST_OK : HST_FAIL);
    } else if (call == COUNT) {
        hst_op_count(worker->untimed, HST_FULL);
    } else if (call == SET) {
        hst_gauge_set(worker->level, (double)round + 1);
    } else if (call == BEGIN) {
        worker->span = hst_begin_id(worker->request, round);
    } else if (call == END) {
        hst_end(worker->span, HST_OK);
    } else if (call == SHARE) {
        hst_counter_add(worker->shared, 1);
    } else if (call == BRIEF_ADD && phase == 0) {
        hst_counter *counter = hst_counter_get("t.brief_items", worker->labels);
        hst_counter_add(counter, 1);
        hst_counter_release(counter);
    } else if (call == BRIEF_COUNT && phase == 0) {
        hst_op *op = hst_op_get("t.brief_op", worker->labels);
        hst_op_count(op, HST_OK);
        hst_op_release(op);
    }
}

static void make_calls(struct worker *worker, long count)
{
    if (!worker->items)
        get_handles(worker);
    for (uint64_t done = *worker->finished; count > 0; count--) {
        make_call(worker, done / ROUND, (int)(done % ROUND));
        atomic_store_explicit(worker->finished, ++done, memory_order_release);
    }
}

static void *work_for_a_while(void *worker)
{
    for (int i = 0; i < BURSTS_PER_THREAD && !should_rest; i++) {
        make_calls(worker, (long)BURST_ROUNDS * ROUND);
        usleep(200);
    }
    return NULL;
}

/* One short thread after another, so that slots pass on. */
static void *keep_working(void *worker)
{
    while (!should_rest) {
        pthread_t thread;
        need(pthread_create(&thread, NULL, work_for_a_while, worker) == 0, "pthread_create");
        pthread_join(thread, NULL);
    }
    return NULL;
}

static void *keep_resetting(void *unused)
{
    for (unsigned turn = 0; !should_rest; turn++) {
        usleep(1000 + turn * 3700 % 9000);
        (turn % 2 ? hst_flush : hst_reset)();
    }
    return unused;
}

static int in_background(void *(*run)(void *), void *argument)
{
    return pthread_create(&background[background_count++], NULL, run, argument);
}

static int spin(long count)
{
    for (long i = 1; i <= count; i++)
        need(in_background(keep_working, &workers[i]) == 0, "pthread_create");
    return 0;
}

static int rest(void)
{
    should_rest = true;
    while (background_count)
        pthread_join(background[--background_count], NULL);
    should_rest = false;
    return 0;
}

/* In turn, a child leaves at once, records and exits, records and is killed, or runs a program. */
static void live_as_child(long number)
{
    if (number % 4 == 0)
        _exit(0);
    open_tally();
    make_calls(&workers[0], (number + 1) * ROUND);
    if (number % 4 == 2)
        raise(SIGKILL);
    if (number % 4 == 3)
        execlp("true", "true", NULL);
    hst_stop();
    _exit(0);
}

/* Returns how many children ended in a way that was not planned. */
static void *fork_children(void *count)
{
    intptr_t wrong = 0;
    for (long number = 0; number < (intptr_t)count; number++) {
        pid_t child = fork();
        if (child == 0)
            live_as_child(number);
        int status;
        need(child > 0 && waitpid(child, &status, 0) == child, "fork");
        wrong += status != (number % 4 == 2 ? SIGKILL : 0);
    }
    return (void *)wrong;
}

static int fork_storm(long each)
{
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        need(pthread_create(&threads[i], NULL, fork_children, (void *)each) == 0, "pthread_create");
    intptr_t wrong = 0;
    for (int i = 0; i < 3; i++) {
        void *result;
        pthread_join(threads[i], &result);
        wrong += (intptr_t)result;
    }
    return (int)wrong;
}

/* Returns the pid of a child that records nothing, and lives until its input is closed. */
static int fork_idler(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(poll(&(struct pollfd){.fd = STDIN_FILENO}, 1, -1) < 0);
    return child;
}

static int add_series(long count)
{
    for (long i = 0; i < count; i++) {
        char labels[32];
        snprintf(labels, sizeof(labels), "number=%ld", i);
        hst_op_record(hst_op_get("wide.op", labels), 1000, HST_OK);
    }
    return 0;
}

static int start_when_memory_allows(void)
{
    int rc = hst_start(NULL);
    return rc == HST_ENOMEM ? hst_start(NULL) : rc;
}

static int obey(const char *command)
{
    const char *space = strchr(command, ' ');
    long n = space ? strtol(space, NULL, 10) : 0;
#define COMMAND(word, result)                                                                      \
    if (strncmp(command, word, strlen(word)) == 0)                                                 \
    return (result)
    COMMAND("start", start_when_memory_allows());
    COMMAND("stop", hst_stop());
    COMMAND("flush", hst_flush());
    COMMAND("reset", hst_reset());
    COMMAND("work", (make_calls(&workers[0], n * ROUND), 0));
    COMMAND("enter-span", (make_calls(&workers[0], BEGIN + 1), 0));
    COMMAND("enter-async", (hst_async_begin(hst_op_get("wait", NULL), (uint64_t)n), 0));
    COMMAND("trigger", (hst_trigger(command), 0));
    COMMAND("series", add_series(n));
    COMMAND("spin", spin(n));
    COMMAND("keep-resetting", in_background(keep_resetting, NULL));
    COMMAND("rest", rest());
    COMMAND("fork-storm", fork_storm(n));
    COMMAND("fork-idler", fork_idler());
    COMMAND("open-store", close(open(getenv("HINDSTAT_DB") ?: "", O_RDONLY)));
    COMMAND("close", close((int)n));
    COMMAND("die", raise(SIGKILL));
    need(false, command);
    return 0;
}

static void answer(const char *command)
{
    int rc = obey(command);
    char line[2048];
    int size = snprintf(line, sizeof(line), "%d %s\n", rc, rc < 0 ? hst_last_error() : "");
    need(write(STDOUT_FILENO, line, (size_t)size) == size, "write");
}

int main(int argc, char **argv)
{
    static char input[BUFSIZ]; /* Allocations may be made to fail, so this program makes none. */
    setvbuf(stdin, input, _IOFBF, sizeof(input));
    open_tally();
    for (int i = 1; i < argc; i++)
        answer(argv[i]);
    for (char line[64]; fgets(line, sizeof(line), stdin);)
        answer(line);
    return rest();
}
