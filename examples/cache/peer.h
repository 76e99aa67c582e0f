/* peer.h: a connection between two workers. One end fetches, the other answers; one thread each. */
#ifndef EXAMPLE_PEER_H
#define EXAMPLE_PEER_H

#include "queue.h"

struct peer {
    int fd; /* A non-blocking SOCK_SEQPACKET socket; -1 once closed. */
    int64_t patience_ns;
    hst_op *transfer;
    hst_counter *bytes;
};

/* Finds the content that a peer asked for. */
typedef bool peer_source(void *context, const struct file *file, char *content);

/* These take over `fd`, which leads to worker `number`. */
struct peer peer_open_fetching(int fd, unsigned number);
struct peer peer_open_answering(int fd, unsigned number);
void peer_close(struct peer *peer);

enum hst_outcome peer_fetch(struct peer *peer, struct request request, char *content);
/* Answers one waiting question. False if the other end has gone. */
bool peer_answer(struct peer *peer, const struct catalog *catalog, peer_source *source,
                 void *context);

#endif
