/*
 * peer.c: shows labels, handles that last as long as a connection, and ids that cross processes.
 *
 * A question is one packet. Its answer is another: the request's id, then the content, or nothing
 * if the owner could not read it. An answer that missed its deadline is skipped by its id.
 */
#include "peer.h"

#include "clock.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/uio.h>
#include <unistd.h>

#define FIRST_PATIENCE_NS (500 * MICROSECOND)
#define MAX_PATIENCE_NS (10 * MILLISECOND)

struct question {
    uint64_t id;
    uint64_t file;
};

/* Connections to the same worker have the same label, and so add up in the same series. */
static struct peer peer_open(int fd, unsigned number, const char *op, const char *counter)
{
    char labels[32];
    snprintf(labels, sizeof(labels), "peer=%u", number);
    return (struct peer){
        .fd = fd,
        .patience_ns = FIRST_PATIENCE_NS,
        .transfer = hst_op_get(op, labels),
        .bytes = hst_counter_get(counter, labels),
    };
}

struct peer peer_open_fetching(int fd, unsigned number)
{
    struct peer peer = peer_open(fd, number, "peer.fetch", "peer.bytes_fetched");
    hst_op_describe(peer.transfer, "Getting a file from the worker that owns it");
    hst_counter_describe(peer.bytes, "bytes", "Content that arrived in time and intact");
    return peer;
}

struct peer peer_open_answering(int fd, unsigned number)
{
    struct peer peer = peer_open(fd, number, "peer.answer", "peer.bytes_sent");
    hst_op_describe(peer.transfer, "Finding a file for another worker, and sending it");
    hst_counter_describe(peer.bytes, "bytes", "Content sent, in time or not");
    return peer;
}

void peer_close(struct peer *peer)
{
    if (peer->fd < 0)
        return;
    close(peer->fd);
    peer->fd = -1;
    hst_op_release(peer->transfer);
    hst_counter_release(peer->bytes);
}

static enum hst_outcome send_packet(int fd, const struct iovec *parts, int count)
{
    if (writev(fd, parts, count) >= 0)
        return HST_OK;
    return errno == EAGAIN ? HST_FULL : HST_FAIL;
}

static enum hst_outcome await_answer(const struct peer *peer, struct request request, char *content)
{
    int64_t deadline_ns = now_ns() + peer->patience_ns;
    uint64_t id = 0;
    ssize_t size;
    do {
        struct timespec left = time_until(deadline_ns);
        if (ppoll(&(struct pollfd){.fd = peer->fd, .events = POLLIN}, 1, &left, NULL) == 0)
            return HST_TIMEOUT;
        size = readv(peer->fd, (struct iovec[]){{&id, sizeof(id)}, {content, MAX_FILE_BYTES}}, 2);
    } while (size > 0 && id != request.id);

    bool whole = size == (ssize_t)(sizeof(id) + request.file->size);
    return whole && file_matches(request.file, content) ? HST_OK : HST_FAIL;
}

enum hst_outcome peer_fetch(struct peer *peer, struct request request, char *content)
{
    struct question question = {.id = request.id, .file = request.file->number};

    hst_span span = hst_begin_id(peer->transfer, request.id);
    enum hst_outcome outcome =
        send_packet(peer->fd, &(struct iovec){&question, sizeof(question)}, 1);
    if (outcome == HST_OK)
        outcome = await_answer(peer, request, content);
    hst_end(span, outcome);

    /* No fixed deadline is tight on every machine. This one settles near the 97th percentile. */
    if (outcome == HST_OK) {
        hst_counter_add(peer->bytes, request.file->size);
        peer->patience_ns -= peer->patience_ns / 256;
    } else if (outcome == HST_TIMEOUT && peer->patience_ns < MAX_PATIENCE_NS) {
        peer->patience_ns += peer->patience_ns / 8;
    }
    return outcome;
}

bool peer_answer(struct peer *peer, const struct catalog *catalog, peer_source *source,
                 void *context)
{
    struct question question;
    ssize_t size = read(peer->fd, &question, sizeof(question));
    if (size != (ssize_t)sizeof(question) || question.file >= catalog->count)
        return false;

    /* The id is the fetcher's, so a slow request can be followed into this process. */
    HST_SCOPE_ID(answer, peer->transfer, question.id);
    const struct file *file = &catalog->files[question.file];
    char content[MAX_FILE_BYTES];
    bool found = source(context, file, content);

    struct iovec parts[] = {{&question.id, sizeof(question.id)}, {content, found ? file->size : 0}};
    enum hst_outcome sent = send_packet(peer->fd, parts, 2);
    answer.outcome = found ? sent : HST_FAIL;
    if (answer.outcome == HST_OK)
        hst_counter_add(peer->bytes, file->size);
    return true;
}
