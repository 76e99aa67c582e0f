/*
 * A small cache service to try hindstat on. Its workers pass real files to each other, and each
 * records a run of its own. Start reading at worker_run; this file only looks after the processes.
 *
 *     HINDSTAT_PERIOD=250ms hindstat-cache-example
 *     hindstat latency
 *     hindstat failures peer.fetch --by peer
 */
#include "clock.h"
#include "worker.h"

#include <err.h>
#include <getopt.h>
#include <hindstat/hindstat.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define GRACE_NS (15 * SECOND) /* For a worker to drain its queue and commit its last period. */

enum { EXIT_USAGE = 2 };

static const char usage[] =
    "usage: hindstat-cache-example [options]\n"
    "  --workers N    how many worker processes to run (3)\n"
    "  --seconds S    how long to run them (3)\n"
    "  --files DIR    where to find files to serve (/usr/include)\n"
    "  --flat-out     serve as many requests as the machine can\n"
    "  --kill-worker  kill the last worker late in the run, for `hindstat postmortem`\n";

struct options {
    unsigned workers;
    int64_t duration_ns;
    char *dir;
    bool flat_out, kill_worker;
};

static double parse_number(const char *option, const char *text, double least, double most)
{
    char *end;
    double value = strtod(text, &end);
    if (*end || !(value >= least && value <= most))
        errx(EXIT_USAGE, "%s takes a number from %g to %g, not '%s'", option, least, most, text);
    return value;
}

static unsigned parse_count(const char *option, const char *text, unsigned most)
{
    double value = parse_number(option, text, 1, most);
    if (value != (unsigned)value)
        errx(EXIT_USAGE, "%s takes a whole number, not '%s'", option, text);
    return (unsigned)value;
}

static struct options parse_options(int argc, char **argv)
{
    static const struct option known[] = {
        {"workers", required_argument, NULL, 'w'},
        {"seconds", required_argument, NULL, 's'},
        {"files", required_argument, NULL, 'f'},
        {"kill-worker", no_argument, NULL, 'k'},
        {"flat-out", no_argument, NULL, 'o'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    struct options options = {.workers = 3, .duration_ns = 3 * SECOND, .dir = "/usr/include"};

    for (int option; (option = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
        switch (option) {
        case 'w':
            options.workers = parse_count("--workers", optarg, MAX_WORKERS);
            break;
        case 's':
            options.duration_ns = (int64_t)(parse_number("--seconds", optarg, 0.1, 86400) * SECOND);
            break;
        case 'f':
            options.dir = optarg;
            break;
        case 'o':
            options.flat_out = true;
            break;
        case 'k':
            options.kill_worker = true;
            break;
        default:
            fputs(usage, option == 'h' ? stdout : stderr);
            exit(option == 'h' ? EXIT_SUCCESS : EXIT_USAGE);
        }
    }
    if (optind < argc)
        errx(EXIT_USAGE, "unexpected argument '%s'", argv[optind]);
    return options;
}

static void open_links(struct service *service)
{
    for (unsigned fetcher = 0; fetcher < service->workers; fetcher++) {
        for (unsigned owner = 0; owner < service->workers; owner++) {
            for (unsigned i = 0; i < HANDLERS && owner != fetcher; i++) {
                int ends[2];
                if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends) < 0)
                    err(EXIT_FAILURE, "cannot connect the workers");
                service->links[fetcher][owner][i] = (struct link){ends[0], ends[1]};
            }
        }
    }
}

/* A worker sees that a peer has gone only if no other process holds that peer's ends. */
static void close_links_except(const struct service *service, unsigned keeper)
{
    for (unsigned fetcher = 0; fetcher < service->workers; fetcher++) {
        for (unsigned owner = 0; owner < service->workers; owner++) {
            for (unsigned i = 0; i < HANDLERS && owner != fetcher; i++) {
                if (fetcher != keeper)
                    close(service->links[fetcher][owner][i].fetching_fd);
                if (owner != keeper)
                    close(service->links[fetcher][owner][i].answering_fd);
            }
        }
    }
}

static pid_t start_worker(struct service *service, unsigned number)
{
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid < 0)
        err(EXIT_FAILURE, "cannot start worker %u", number);
    if (pid > 0)
        return pid;

    /* Go with the parent, however it ends, and even if it already has. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
        exit(EXIT_FAILURE);
    close_links_except(service, number);
    worker_run(service, number);
    catalog_free(&service->catalog);
    exit(EXIT_SUCCESS);
}

/* Returns the wait status. A worker that is still there at the deadline is killed. */
static int reap_worker(pid_t pid, int64_t deadline_ns)
{
    int status = 0;
    while (waitpid(pid, &status, WNOHANG) == 0) {
        if (now_ns() > deadline_ns)
            kill(pid, SIGKILL);
        sleep_until(now_ns() + 5 * MILLISECOND);
    }
    /* Only the parent learns how a process ended. It needs no run of its own to say so. */
    if (hst_child_ended(pid, status) < 0)
        warnx("cannot note how process %d ended: %s", pid, hst_last_error());
    return status;
}

/* A worker is idle between bursts. Wait for a big one, so that it dies with requests in hand. */
static void kill_when_busy(const struct service *service, pid_t pid, int64_t duration_ns)
{
    sleep_until(service->end_ns - duration_ns * 15 / 100);
    eventfd_read(service->busy_fd, &(eventfd_t){0}); /* Forget the earlier bursts. */
    struct timespec left = time_until(service->end_ns - duration_ns * 5 / 100);
    ppoll(&(struct pollfd){.fd = service->busy_fd, .events = POLLIN}, 1, &left, NULL);
    kill(pid, SIGKILL);
    reap_worker(pid, service->end_ns);
}

int main(int argc, char **argv)
{
    static struct service service;
    struct options options = parse_options(argc, argv);
    if (!catalog_list(&service.catalog, options.dir))
        errx(EXIT_USAGE, "no readable files of 1 to %d bytes under %s; try --files DIR",
             MAX_FILE_BYTES, options.dir);

    signal(SIGPIPE, SIG_IGN); /* Writing to a dead peer is an outcome to record. */
    service.workers = options.workers;
    service.flat_out = options.flat_out;
    service.end_ns = now_ns() + options.duration_ns;
    service.busy_fd = eventfd(0, EFD_NONBLOCK);
    if (service.busy_fd < 0)
        err(EXIT_FAILURE, "cannot make an eventfd");
    open_links(&service);
    pid_t pids[MAX_WORKERS] = {0};
    for (unsigned i = 0; i < options.workers; i++)
        pids[i] = start_worker(&service, i);
    close_links_except(&service, MAX_WORKERS); /* The parent keeps none. */

    unsigned alive = options.workers;
    if (options.kill_worker)
        kill_when_busy(&service, pids[--alive], options.duration_ns);

    int result = EXIT_SUCCESS;
    for (unsigned i = 0; i < alive; i++) {
        if (reap_worker(pids[i], service.end_ns + GRACE_NS) != 0) {
            warnx("worker %u did not end cleanly", i);
            result = EXIT_FAILURE;
        }
    }
    catalog_free(&service.catalog);
    return result;
}
