#include "query/analysis/rendezvous.h"

#include <inttypes.h>

enum { NOTED_MAX = 3, PEERS_NOTED_MAX = 8 };

struct wait {
    const char *name;
    int64_t id, age_ns;
    const struct hst_moment *moment;
};

/* Waits in a row that share their op and id. */
struct gathering {
    const struct wait *first, *end;
    size_t runs;
    int64_t oldest_ns;
};

typedef HST_ARRAY(struct wait) wait_list;

static int compare_waits(const void *left, const void *right)
{
    const struct wait *a = left;
    const struct wait *b = right;
    int by_name = strcmp(a->name, b->name);
    return by_name          ? by_name
           : a->id != b->id ? HST_COMPARE(a->id, b->id)
                            : HST_COMPARE(a->moment, b->moment);
}

static int compare_largest_first(const void *left, const void *right)
{
    const struct gathering *a = left;
    const struct gathering *b = right;
    return a->runs != b->runs ? HST_COMPARE(b->runs, a->runs)
                              : HST_COMPARE(b->oldest_ns, a->oldest_ns);
}

static bool list_waits(const hst_moments *moments, wait_list *waits)
{
    hst_array_each (moment, moments) {
        hst_array_each (span, &moment->snapshot.open_spans) {
            const struct hst_series *op = hst_moment_series(moment, span->series);
            if (op && span->id.present &&
                !hst_array_push(waits,
                                (struct wait){op->name, span->id.value, span->age_ns, moment}))
                return false;
        }
    }
    hst_array_sort(waits, compare_waits);
    return true;
}

static struct gathering gather(const struct wait *first, const struct wait *end)
{
    struct gathering found = {.first = first};
    for (found.end = first; found.end < end; found.end++) {
        if (found.end->id != first->id || strcmp(found.end->name, first->name) != 0)
            break;
        found.runs += found.end == first || found.end->moment != found.end[-1].moment;
        found.oldest_ns = HST_MAX(found.oldest_ns, found.end->age_ns);
    }
    return found;
}

static const char *label_of(const struct hst_run *run, const char *key, struct hst_labels *labels)
{
    struct hst_error ignored;
    return hst_labels_parse_json(run->labels, labels, &ignored) < 0 ? NULL
                                                                    : hst_labels_get(labels, key);
}

/* A peer has the op too, or is another rank of the same program that has not yet got that far. */
static bool is_absent_peer(const struct hst_moment *moment, const struct gathering *gathering)
{
    const struct hst_run *run = &moment->snapshot.run;
    struct wait own = {gathering->first->name, gathering->first->id, .moment = moment};
    if (bsearch(&own, gathering->first, (size_t)(gathering->end - gathering->first), sizeof(own),
                compare_waits))
        return false;
    hst_array_each (series, &moment->snapshot.series)
        if (series->type == HST_OP && strcmp(series->name, gathering->first->name) == 0)
            return true;
    struct hst_labels labels;
    return !run->from_outside && label_of(run, "rank", &labels) &&
           strcmp(run->program, gathering->first->moment->snapshot.run.program) == 0;
}

/* The oldest of the spans that are innermost on their threads. */
static const struct hst_open_span *telling_span(const struct hst_snapshot *snapshot)
{
    const struct hst_open_span *best = NULL;
    hst_array_each (span, &snapshot->open_spans) {
        const struct hst_open_span *next = span + 1;
        bool has_child = next < snapshot->open_spans.items + snapshot->open_spans.count &&
                         span->depth.present && next->tid == span->tid &&
                         next->depth.value > span->depth.value;
        if (!has_child && (!best || span->age_ns > best->age_ns))
            best = span;
    }
    return best;
}

static void note_peer(struct hst_task *task, const struct hst_moment *peer)
{
    const struct hst_run *run = &peer->snapshot.run;
    const struct hst_open_span *span = telling_span(&peer->snapshot);
    const struct hst_series *op = span ? hst_moment_series(peer, span->series) : NULL;
    struct hst_labels labels;
    const char *rank = label_of(run, "rank", &labels);
    struct hst_buffer line = {0};
    hst_buffer_printf(&line, "  pid %" PRId64 " on %s%s%s%s %s ", run->pid, run->node,
                      rank ? " (rank " : "", rank ?: "", rank ? ")" : "",
                      peer->state == HST_RUNNING  ? "is"
                      : peer->state == HST_DIED   ? "died"
                      : peer->state == HST_EXITED ? "exited"
                                                  : "was last seen");
    hst_buffer_printf(&line, "in %s", op ? op->name : "no span");
    if (op && span->id.present)
        hst_buffer_printf(&line, ", id %" PRIu64 ",", (uint64_t)span->id.value);
    if (op)
        hst_buffer_printf(&line, " for %s", hst_format_duration((double)span->age_ns).text);
    hst_note(task, "%s", hst_buffer_text(&line));
    hst_buffer_free(&line);
}

static const char *name_absent(struct hst_task *task, const hst_moments *moments,
                               const struct gathering *gathering, bool notes)
{
    struct hst_buffer names = {0};
    size_t absent = 0;
    hst_array_each (peer, moments) {
        if (!is_absent_peer(peer, gathering))
            continue;
        if (notes && !absent)
            hst_note(task, "%zu runs have waited up to %s in %s, id %" PRIu64 ". Not arrived:",
                     gathering->runs, hst_format_duration((double)gathering->oldest_ns).text,
                     gathering->first->name, (uint64_t)gathering->first->id);
        if (notes && absent < PEERS_NOTED_MAX)
            note_peer(task, peer);
        hst_buffer_printf(&names, "%s%s:%" PRId64, absent++ ? " " : "", peer->snapshot.run.node,
                          peer->snapshot.run.pid);
    }
    if (notes && absent > PEERS_NOTED_MAX)
        hst_note(task, "  and %zu more, in the column waiting_for", absent - PEERS_NOTED_MAX);
    const char *text = absent ? hst_arena_text(&task->arena, hst_buffer_text(&names)) : NULL;
    hst_buffer_free(&names);
    return text;
}

int hst_find_rendezvous(struct hst_task *task, const hst_moments *moments, int64_t least_age_ns,
                        hst_rendezvous_list *out)
{
    wait_list waits = {0};
    HST_ARRAY(struct gathering) gatherings = {0};
    bool kept = list_waits(moments, &waits);
    for (size_t at = 0; kept && at < waits.count;) {
        struct gathering found = gather(waits.items + at, waits.items + waits.count);
        at = (size_t)(found.end - waits.items);
        if (found.runs >= 2 && found.oldest_ns >= least_age_ns &&
            hst_filter_matches_name(&task->filter, found.first->name))
            kept = hst_array_push(&gatherings, found);
    }
    hst_array_sort(&gatherings, compare_largest_first);
    hst_array_each (found, &gatherings) {
        struct hst_rendezvous rendezvous = {
            found->first->name, found->first->id,
            name_absent(task, moments, found, out->count < NOTED_MAX)};
        kept = kept && (!rendezvous.absent || hst_array_push(out, rendezvous));
    }
    hst_array_free(&waits);
    hst_array_free(&gatherings);
    return kept ? 0 : hst_fail_memory(&task->err);
}
