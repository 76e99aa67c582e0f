#include "recorder/recovery/recovery.h"

#include "recorder/live/harvest.h"
#include "store/base/text.h"

#include <inttypes.h>
#include <stdio.h>

/* Whether a sound segment belongs to this store. */
static bool names_store(const struct hst_found_segment *segment, const char *path,
                        const struct hst_store_identity *store)
{
    const struct hst_segment_header *header = segment->view.header;
    const struct hst_store_identity *named = &header->store;
    if (!named->id[0] || !named->file.inode) /* It has not reached its store yet. */
        return strcmp(header->facts.store_path, path) == 0 &&
               hst_same_file(header->facts.store_folder, hst_store_folder_identity(path));
    return strncmp(named->id, store->id, sizeof(store->id)) == 0 &&
           hst_same_file(named->file, store->file);
}

bool hst_segment_awaits(const struct hst_found_segment *segment, const char *path,
                        const struct hst_store_identity *store)
{
    if (segment->is_alive || segment->is_other_version)
        return false;
    return !segment->is_sound ||
           (names_store(segment, path, store) && !hst_owner_still_maps(segment));
}

static int describe_damage(const struct hst_harvest *harvest, struct hst_snapshot *snapshot)
{
    if (!harvest->view.unreachable && !harvest->damaged_series && !harvest->damaged_rows)
        return 0;
    bool outgrew = harvest->view.header->tallies[HST_LOST_CRASH_SAFETY];
    snapshot->run.ending.damage = hst_arena_printf(
        &snapshot->arena,
        "%s; of the last period, %" PRIu64 " series and %" PRIu64 " rows could not be read%s",
        outgrew ? "the segment had outgrown its folder" : "the segment was damaged",
        harvest->damaged_series, harvest->damaged_rows,
        harvest->view.unreachable ? ", and other counts may be too low" : "");
    return snapshot->run.ending.damage ? 0 : HST_ENOMEM;
}

static int harvest_dead(struct hst_found_segment *segment, struct hst_progress stored,
                        struct hst_snapshot *snapshot)
{
    /* A store with less than its owner committed was restored, and cannot say what is missing. */
    const struct hst_segment_header *header = segment->view.header;
    if (header->committed_checksum == hst_committed_checksum(header) &&
        header->committed_sequence > stored.sequence && header->committed_sequence < INT64_MAX &&
        header->committed_period >= stored.period &&
        header->committed_period <= header->committed_sequence) {
        stored.period = header->committed_period;
        stored.sequence = header->committed_sequence;
    }
    struct hst_harvest harvest;
    hst_harvest_start(&harvest, segment->view, HST_OWNER_DEAD, stored.period, stored.sequence);
    int rc =
        hst_harvest_other(&harvest, segment->dir->path, hst_harvest_last_alive(&harvest), snapshot);
    if (rc == 0) {
        hst_describe_ending(header, &snapshot->run);
        snapshot->run.ending.recovered_ns = hst_present(hst_wall_ns());
        rc = describe_damage(&harvest, snapshot);
    }
    hst_harvest_free(&harvest);
    return rc;
}

/* Only the file's name says whose it was. The run is closed with what the store already has. */
static void close_without_segment(const char *run_id, struct hst_progress stored,
                                  struct hst_snapshot *snapshot)
{
    snprintf(snapshot->run.id, sizeof(snapshot->run.id), "%s", run_id);
    snapshot->sequence = stored.sequence + 1;
    snapshot->run.state = HST_DIED;
    snapshot->run.ending.recovered_ns = hst_present(hst_wall_ns());
    snapshot->run.ending.damage =
        "the segment's header was damaged; all of the last period is lost";
}

/* Inside the transaction. Says whether the segment may be removed once that is committed. */
static int store_last_period(struct hst_found_segment *segment, struct hst_store *store,
                             struct hst_snapshot *snapshot, bool *is_spent, struct hst_error *err)
{
    char run_id[HST_ID_LENGTH + 1];
    hst_utf8_copy(run_id, sizeof(run_id),
                  segment->is_sound ? segment->view.header->facts.run_id : segment->name);
    struct hst_progress stored;
    int rc = hst_store_progress(store, run_id, &stored, err);
    *is_spent = rc == 0 && (segment->is_sound ? names_store(segment, hst_store_path(store),
                                                            hst_store_identity(store))
                                              : stored.sequence > 0);
    /* With no segment left, another recovery came first, and the run may since be gone. */
    if (!*is_spent || stored.ended || !hst_found_segment_exists(segment))
        return rc;
    if (stored.period < 0 || stored.sequence < stored.period || stored.sequence == INT64_MAX)
        return hst_fail(err, HST_EFORMAT, "%s: the row of run %s is damaged", hst_store_path(store),
                        run_id);
    if (!segment->is_sound)
        close_without_segment(run_id, stored, snapshot);
    else if (harvest_dead(segment, stored, snapshot) < 0)
        return hst_fail_memory(err);
    hst_store_want_checkpoint(store);
    return hst_store_add(store, snapshot, err);
}

int hst_recover_segment(struct hst_found_segment *segment, struct hst_store *store, int64_t wait_ns,
                        struct hst_snapshot *recovered, struct hst_error *err)
{
    int rc = hst_store_begin(store, wait_ns, err);
    if (rc < 0)
        return rc;
    struct hst_snapshot own = {0};
    bool is_spent = false;
    rc = store_last_period(segment, store, recovered ? recovered : &own, &is_spent, err);
    rc = hst_store_end(store, rc, err);
    if (rc == 0 && is_spent)
        hst_found_segment_remove(segment);
    hst_snapshot_free(&own);
    return rc;
}
