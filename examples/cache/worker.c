/*
 * worker.c: shows starting and stopping a run, spans that nest, and a watchdog.
 *
 *     load --> queue --> handlers --> cache --> disk, for a file of our own
 *                                           `-> peer, for any other
 *     peers --> server --> cache --> disk
 */
#include "worker.h"

#include "cache.h"
#include "clock.h"
#include "load.h"
#include "peer.h"
#include "queue.h"

#include <err.h>
#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/eventfd.h>

#define BURST_INTERVAL_NS (4 * MILLISECOND)
#define LINGER_NS (2 * SECOND) /* For peers that are still draining their queues. */
#define STALL_MS 1000
#define BUSY_DEPTH 24 /* Common, yet more than the handlers clear before a signal arrives. */
#define IDS_PER_WORKER UINT64_C(1000000000)

/* Kept without the recorder, so that the store can be checked against them. */
struct tallies {
    atomic_ullong requests, served, rejected, hits, misses, timeouts, bytes_fetched;
};

struct worker {
    const struct service *service;
    unsigned number;
    struct cache cache;
    struct queue queue;
    struct tallies tallies;
    hst_op *serve;
    hst_op *disk_read;
};

struct handler {
    struct worker *worker;
    pthread_t thread;
    struct peer peers[MAX_WORKERS];
};

static bool look_up(struct worker *worker, const struct file *file, char *content)
{
    bool hit = cache_get(&worker->cache, file, content);
    atomic_fetch_add(hit ? &worker->tallies.hits : &worker->tallies.misses, 1);
    return hit;
}

static bool read_from_disk(struct worker *worker, const struct file *file, char *content)
{
    hst_span span = hst_begin(worker->disk_read);
    bool intact = file_read(file, content) && file_matches(file, content);
    hst_end(span, intact ? HST_OK : HST_FAIL);
    return intact;
}

static bool get_own_file(void *context, const struct file *file, char *content)
{
    struct worker *worker = context;
    if (look_up(worker, file, content))
        return true;
    if (!read_from_disk(worker, file, content))
        return false;
    cache_put(&worker->cache, file, content);
    return true;
}

static enum hst_outcome get_file(struct handler *handler, struct request request, char *content)
{
    struct worker *worker = handler->worker;
    unsigned owner = request.file->number % worker->service->workers;
    if (owner == worker->number)
        return get_own_file(worker, request.file, content) ? HST_OK : HST_FAIL;
    if (look_up(worker, request.file, content))
        return HST_OK;

    enum hst_outcome outcome = peer_fetch(&handler->peers[owner], request, content);
    if (outcome == HST_OK) {
        cache_put(&worker->cache, request.file, content);
        worker->tallies.bytes_fetched += request.file->size;
    } else if (outcome == HST_TIMEOUT) {
        worker->tallies.timeouts++;
    }
    return outcome;
}

static void *handle_requests(void *context)
{
    struct handler *handler = context;
    struct worker *worker = handler->worker;
    char content[MAX_FILE_BYTES];
    struct request request;

    for (unsigned depth; (depth = queue_pop(&worker->queue, &request)) > 0;) {
        HST_SCOPE_ID(serve, worker->serve, request.id);
        if (depth == BUSY_DEPTH && worker->number == worker->service->workers - 1)
            eventfd_write(worker->service->busy_fd, 1);
        serve.outcome = get_file(handler, request, content);
        if (serve.outcome == HST_OK)
            worker->tallies.served++;
    }
    for (unsigned owner = 0; owner < worker->service->workers; owner++)
        if (owner != worker->number)
            peer_close(&handler->peers[owner]);
    return NULL;
}

static void report_stall(void *context)
{
    const struct worker *worker = context;
    warnx("worker %u has not attended to its peers for %d ms", worker->number, STALL_MS);
}

/* Outlasts our own load: leaving before the peers hang up would fail their last requests. */
static void *answer_peers(void *context)
{
    struct worker *worker = context;
    const struct service *service = worker->service;
    struct peer peers[MAX_WORKERS * HANDLERS];
    struct pollfd polls[MAX_WORKERS * HANDLERS];
    unsigned count = 0;

    for (unsigned fetcher = 0; fetcher < service->workers; fetcher++) {
        for (unsigned i = 0; i < HANDLERS && fetcher != worker->number; i++) {
            int fd = service->links[fetcher][worker->number][i].answering_fd;
            peers[count] = peer_open_answering(fd, fetcher);
            polls[count++] = (struct pollfd){.fd = fd, .events = POLLIN};
        }
    }
    hst_watchdog *watchdog = hst_watchdog_start("server", STALL_MS, report_stall, worker);
    for (unsigned connected = count; connected > 0 && now_ns() < service->end_ns + LINGER_NS;) {
        hst_watchdog_beat(watchdog); /* The poll is short, so an idle loop beats too. */
        if (poll(polls, count, STALL_MS / 10) <= 0)
            continue;
        for (unsigned i = 0; i < count; i++) {
            if (!polls[i].revents ||
                peer_answer(&peers[i], &service->catalog, get_own_file, worker))
                continue;
            peer_close(&peers[i]);
            polls[i].fd = -1;
            connected--;
        }
    }
    hst_watchdog_stop(watchdog);
    for (unsigned i = 0; i < count; i++)
        peer_close(&peers[i]);
    return NULL;
}

static void generate_load(struct worker *worker)
{
    const struct catalog *catalog = &worker->service->catalog;
    struct load load = {.seed = {1, 2, (unsigned short)worker->number}};
    bool flat_out = worker->service->flat_out;

    while (now_ns() < worker->service->end_ns) {
        unsigned burst = flat_out ? queue_await_room(&worker->queue) : load_next_burst(&load);
        for (unsigned i = 0; i < burst; i++) {
            struct request request = {
                .id = worker->number * IDS_PER_WORKER + ++worker->tallies.requests,
                .file = &catalog->files[load_next_file(&load, catalog->count)],
            };
            if (!queue_push(&worker->queue, request))
                worker->tallies.rejected++;
        }
        if (!flat_out)
            sleep_until(now_ns() + BURST_INTERVAL_NS);
    }
}

static pthread_t start_thread(const char *name, void *(*run)(void *), void *context)
{
    pthread_t thread;
    if ((errno = pthread_create(&thread, NULL, run, context)))
        err(EXIT_FAILURE, "cannot start a %s thread", name);
    pthread_setname_np(thread, name);
    return thread;
}

static void serve(struct worker *worker)
{
    const struct service *service = worker->service;
    pthread_t server = start_thread("server", answer_peers, worker);
    struct handler handlers[HANDLERS];
    for (unsigned i = 0; i < HANDLERS; i++) {
        handlers[i].worker = worker;
        for (unsigned owner = 0; owner < service->workers; owner++) {
            int fd = service->links[worker->number][owner][i].fetching_fd;
            if (owner != worker->number)
                handlers[i].peers[owner] = peer_open_fetching(fd, owner);
        }
        handlers[i].thread = start_thread("handler", handle_requests, &handlers[i]);
    }

    generate_load(worker);

    queue_close(&worker->queue);
    for (unsigned i = 0; i < HANDLERS; i++)
        pthread_join(handlers[i].thread, NULL);
    pthread_join(server, NULL);
}

/* The store and the period are left to HINDSTAT_DB and HINDSTAT_PERIOD. */
static bool start_recording(unsigned number)
{
    char labels[64];
    snprintf(labels, sizeof(labels), "role=worker,worker=%u", number);
    struct hst_options options = {.size = sizeof(options), .labels = labels};

    /* No reason to stop serving: with the recorder off, every other call does nothing. */
    bool started = hst_start(&options) == 0;
    if (!started)
        warnx("worker %u is not recording: %s", number, hst_last_error());
    return started;
}

void worker_run(const struct service *service, unsigned number)
{
    bool recording = start_recording(number);
    struct worker worker = {
        .service = service,
        .number = number,
        .serve = hst_op_get("request.serve", NULL),
        .disk_read = hst_op_get("disk.read", NULL),
    };
    hst_op_describe(worker.serve, "Getting a requested file from the cache, the disk or a peer");
    hst_op_describe(worker.disk_read, "Reading a file and verifying its checksum");
    cache_init(&worker.cache, service->catalog.bytes / 4);
    queue_init(&worker.queue);

    clock_t start = clock();
    serve(&worker);

    /* Stop while the cache is still there, so that its hook reports the last period too. */
    if (recording && hst_stop() < 0)
        warnx("worker %u: %s", number, hst_last_error());
    cache_destroy(&worker.cache);

    const struct tallies *sum = &worker.tallies;
    printf("worker %u: requests=%llu served=%llu rejected=%llu hits=%llu misses=%llu "
           "timeouts=%llu bytes_fetched=%llu\n",
           number, sum->requests, sum->served, sum->rejected, sum->hits, sum->misses, sum->timeouts,
           sum->bytes_fetched);
    if (service->flat_out)
        printf("worker %u took %.4f s of CPU time\n", number,
               (double)(clock() - start) / CLOCKS_PER_SEC);
}
