/*
 * A rendezvous is an op and id in which several runs wait, as the ranks of a collective do. Those
 * who wait are healthy; the cause is with the peers that have not arrived.
 */
#pragma once

#include "query/analysis/moments.h"

struct hst_rendezvous {
    const char *name;
    int64_t id;
    const char *absent; /* The peers, as "node:pid node:pid". */
};

typedef HST_ARRAY(struct hst_rendezvous) hst_rendezvous_list;

/* Finds those that are that old and lack a peer, and notes the largest. */
int hst_find_rendezvous(struct hst_task *task, const hst_moments *moments, int64_t least_age_ns,
                        hst_rendezvous_list *out);
