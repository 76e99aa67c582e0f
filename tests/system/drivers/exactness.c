/*
 * usage: exactness_driver SEED THREADS LIVES FORKS
 *
 * Waits for its input to close. Then THREADS threads at a time make random calls, LIVES of them one
 * after another in each place, while the main thread resets, flushes and forks. Each process keeps
 * its own books in plain arrays, and prints them as it ends:
 *
 *     PID counter NAME TOTAL
 *     PID op NAME OUTCOME CALLS GIVEN_SUM GIVEN_MIN GIVEN_MAX     (of the durations that it gave)
 *     PID resets N
 */
#include <err.h>
#include <hindstat/hindstat.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SERIES = 4, OUTCOMES = 5, THREADS_MAX = 8, BURSTS = 4, BURST_CALLS = 2000 };
enum { GIVEN, TRACED, PASSING, KINDS }; /* Passing series are got and released for each use. */

struct books {
    uint64_t added[KINDS][SERIES];
    struct op_book {
        uint64_t calls, sum, min, max;
    } ops[KINDS][SERIES][OUTCOMES];
};

/* One thread after another uses it. */
static struct place {
    unsigned short random[3];
    struct books books;
    hst_async open; /* Begun by one thread, and ended by the next. */
} places[THREADS_MAX];

static const char *const names[KINDS] = {"x.given", "x.traced", "x.passing"};
static const char *const labels[SERIES] = {"n=0", "n=1", "n=2", "n=3"};
static hst_counter *counters[SERIES];
static hst_op *given[SERIES], *traced[SERIES];
static hst_gauge *busy;
static long lives;
static _Atomic long places_at_work;

static void must(int rc)
{
    if (rc != 0)
        errx(1, "failed with %d: %s", rc, hst_last_error());
}

static uint64_t below(struct place *place, uint64_t bound)
{
    return (uint64_t)nrand48(place->random) % bound;
}

/* Of any size up to 2^37. */
static uint64_t amount(struct place *place)
{
    return below(place, 1 << 17) << below(place, 21) >> below(place, 17);
}

static void give(struct place *place, hst_op *op, struct op_book *book, enum hst_outcome outcome)
{
    uint64_t ns = amount(place);
    hst_op_record_id(op, ns, outcome, book->calls);
    book->min = !book->calls++ || ns < book->min ? ns : book->min;
    book->max = ns > book->max ? ns : book->max;
    book->sum += ns;
}

static void use_passing_series(struct place *place, uint64_t n, enum hst_outcome outcome)
{
    hst_counter *counter = hst_counter_get(names[PASSING], labels[n]);
    hst_op *op = hst_op_get(names[PASSING], labels[n]);
    hst_counter_add(counter, 3);
    place->books.added[PASSING][n] += 3;
    give(place, op, &place->books.ops[PASSING][n][outcome], outcome);
    hst_op_release(op);
    hst_counter_release(counter);
}

static void make_call(struct place *place)
{
    struct books *books = &place->books;
    uint64_t n = below(place, SERIES);
    enum hst_outcome outcome = below(place, OUTCOMES);
    uint64_t choice = below(place, 1000);
    if (choice < 300) {
        uint64_t step = amount(place);
        hst_counter_add(counters[n], step);
        books->added[GIVEN][n] += step;
    } else if (choice < 700) {
        give(place, given[n], &books->ops[GIVEN][n][outcome], outcome);
    } else if (choice < 999) {
        if (choice % 2)
            hst_end(hst_begin_id(traced[n], choice), outcome);
        else
            hst_op_count(traced[n], outcome);
        books->ops[TRACED][n][outcome].calls++;
        books->added[TRACED][n] += choice % 2;
    } else {
        use_passing_series(place, n, outcome);
    }
}

static void end_open_span(struct place *place)
{
    hst_async_end(place->open, HST_OK);
    place->books.ops[TRACED][0][HST_OK].calls++;
    place->books.added[TRACED][0]++;
}

static void *live(void *argument)
{
    struct place *place = argument;
    end_open_span(place);
    for (uint64_t bursts = 1 + below(place, BURSTS); bursts; bursts--) {
        for (int i = 0; i < BURST_CALLS; i++) {
            hst_gauge_add(busy, 1);
            make_call(place);
            hst_gauge_add(busy, -1);
        }
        usleep((useconds_t)below(place, 8000));
    }
    place->open = hst_async_begin(traced[0], 0);
    return NULL;
}

static void *fill_place(void *argument)
{
    struct place *place = argument;
    place->open = hst_async_begin(traced[0], 0);
    for (long life = 0; life < lives; life++) {
        pthread_t thread;
        must(pthread_create(&thread, NULL, live, place) || pthread_join(thread, NULL));
    }
    end_open_span(place);
    places_at_work--;
    return NULL;
}

/* A line at a time, since other processes print too. Spans are booked as the counter x.traced. */
static void print_books(const struct books *books)
{
    for (int kind = 0; kind < KINDS; kind++) {
        for (int n = 0; n < SERIES; n++) {
            printf("%d counter %s:%d %" PRIu64 "\n", getpid(), names[kind], n,
                   books->added[kind][n]);
            for (int outcome = 0; outcome < OUTCOMES; outcome++) {
                const struct op_book *op = &books->ops[kind][n][outcome];
                printf("%d op %s:%d %d %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", getpid(),
                       names[kind], n, outcome, op->calls, op->sum, op->min, op->max);
            }
        }
    }
}

static void fork_and_record(struct place *main_place)
{
    struct place place = {.random = {1, 2, (unsigned short)below(main_place, 65536)}};
    pid_t child = fork();
    if (child == 0) {
        for (int i = 0; i < BURST_CALLS; i++)
            make_call(&place);
        print_books(&place.books);
        hst_stop(); /* If it may not use the store, its parent recovers it. */
        _exit(0);
    }
    int status = 0;
    must(child < 0 || waitpid(child, &status, 0) < 0 || status);
}

/* A request that timed out on a busy machine is still carried out. */
static void request(int rc)
{
    must(rc == HST_EBUSY ? 0 : rc);
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    unsigned short seed = (unsigned short)strtol(argv[1], NULL, 10);
    long threads = strtol(argv[2], NULL, 10);
    places_at_work = threads;
    lives = strtol(argv[3], NULL, 10);
    long forks = strtol(argv[4], NULL, 10);
    setlinebuf(stdout);
    getchar();

    must(hst_start(NULL));
    busy = hst_gauge_get("x.busy", NULL);
    for (int n = 0; n < SERIES; n++) {
        counters[n] = hst_counter_get(names[GIVEN], labels[n]);
        given[n] = hst_op_get(names[GIVEN], labels[n]);
        traced[n] = hst_op_get(names[TRACED], labels[n]);
    }
    pthread_t ids[THREADS_MAX];
    for (long i = 0; i < threads; i++) {
        places[i] = (struct place){.random = {seed, (unsigned short)i, seed}};
        must(pthread_create(&ids[i], NULL, fill_place, &places[i]));
    }

    struct place own = {.random = {seed, seed, THREADS_MAX}};
    long resets = 0;
    for (long turn = 0; places_at_work || forks || !resets; turn++) {
        usleep((useconds_t)below(&own, 30000));
        if (turn % 3 == 0) {
            request(hst_reset());
            resets++;
        } else if (turn % 3 == 1 && forks) {
            fork_and_record(&own);
            forks--;
        } else {
            request(hst_flush());
        }
    }
    for (long i = 0; i < threads; i++) {
        must(pthread_join(ids[i], NULL));
        print_books(&places[i].books);
    }
    while (hst_flush() == HST_EBUSY) { /* So the last reset has a period after it. */
    }
    printf("%d resets %ld\n", getpid(), resets);
    return 0;
}
