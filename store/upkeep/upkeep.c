#include "store/file/lock.h"
#include "store/upkeep/step.h"

static void read_usage(struct hst_step *step)
{
    struct hst_usage *usage = &step->usage;
    hst_read_usage(step->store, usage);
    if (step->preview_scale > 0) {
        usage->recorded_bytes =
            HST_EMPTY_BYTES + (int64_t)((double)usage->estimated_bytes * step->preview_scale);
        usage->free_bytes = 0;
    }
}

static int64_t excess_bytes(const struct hst_usage *usage)
{
    return usage->recorded_bytes - hst_data_budget(usage->policy.max_bytes);
}

/* Free pages count against the cap too, but up to a point the next commits will want them. */
static bool has_spare_pages(const struct hst_step *step)
{
    const struct hst_usage *usage = &step->usage;
    int64_t reserve_bytes =
        HST_MAX(usage->policy.max_bytes - hst_data_budget(usage->policy.max_bytes), 0);
    return usage->free_bytes > 0 && (step->options.shrinks_file ||
                                     excess_bytes(usage) + usage->free_bytes > reserve_bytes / 4);
}

static bool shrink_file(struct hst_step *step)
{
    if (!has_spare_pages(step))
        return false;
    hst_script(step->store, "PRAGMA incremental_vacuum(2)");
    step->work_left -= (int64_t)2 * HST_PAGE_BYTES;
    /* It does nothing in a file that another program has rebuilt without auto_vacuum. */
    return hst_run_sql(step->store, "PRAGMA freelist_count").value * HST_PAGE_BYTES <
           step->usage.free_bytes;
}

/* Room is made for a step more than is needed, so that not every commit takes one. */
static bool lacks_room(const struct hst_step *step)
{
    return !step->options.only_rollups &&
           excess_bytes(&step->usage) + hst_step_bytes(step->usage.policy.max_bytes) > 0;
}

/* What is already dropped is deleted first, since only then do the pages show what is left. */
static bool change_some_rows(struct hst_step *step, bool is_claimed)
{
    if (!is_claimed && (hst_remove_some(step) || hst_sweep_some(step)))
        return true;
    read_usage(step);
    if (is_claimed)
        return lacks_room(step) && hst_evict_trace_block(step);
    return (lacks_room(step) && hst_make_room(step)) || hst_roll_up_some(step) ||
           (!step->options.only_rollups && hst_expire_some(step));
}

/* Damaged rows can ask for work that then finds nothing to change, and so ask for it for ever. */
static bool do_something(struct hst_step *step, bool is_claimed)
{
    sqlite3 *db = step->store->db;
    int64_t changes = sqlite3_total_changes64(db);
    if (!change_some_rows(step, is_claimed))
        return !is_claimed && shrink_file(step);
    if (sqlite3_total_changes64(db) == changes)
        hst_store_fail_damaged(step->store, "a row that upkeep has to see to");
    return true;
}

int hst_take_step(struct hst_step *step, struct hst_error *err)
{
    struct hst_store *store = step->store;
    bool is_claimed = hst_store_is_claimed_by_another(store);
    bool may_have_more = true;
    read_usage(step);
    step->work_left = hst_step_bytes(store->max_bytes ?: INT64_MAX);
    for (; may_have_more && step->work_left > 0;
         step->work_left -= (int64_t)4 * HST_WORK_PER_LOOKUP)
        may_have_more = do_something(step, is_claimed) && !store->failure.code;
    int rc = hst_store_status(store, err);
    return rc < 0 || !may_have_more         ? rc
           : excess_bytes(&step->usage) > 0 ? HST_UPKEEP_URGENT
                                            : HST_UPKEEP_DUE;
}

int hst_upkeep_step(struct hst_store *store, const struct hst_upkeep_options *options,
                    struct hst_error *err)
{
    return hst_take_step(&(struct hst_step){.store = store, .options = *options}, err);
}

int hst_upkeep_check(struct hst_store *store, int64_t now_ns, struct hst_error *err)
{
    struct hst_step step = {.store = store, .options.now_ns = now_ns};
    read_usage(&step);
    bool is_due = has_spare_pages(&step) || hst_has_expired(&step) ||
                  hst_run_sql(store, "SELECT sweep_stack OR sweep_function"
                                     " OR EXISTS (SELECT 1 FROM chores)"
                                     " OR EXISTS (SELECT 1 FROM slices WHERE run IS NULL)"
                                     " FROM store_settings")
                      .value;
    int rc = hst_store_status(store, err);
    return rc < 0                          ? rc
           : excess_bytes(&step.usage) > 0 ? HST_UPKEEP_URGENT
           : is_due                        ? HST_UPKEEP_DUE
                                           : HST_UPKEEP_DONE;
}

void hst_let_others_write(void)
{
    hst_sleep_ns(3 * HST_MS);
}

int hst_upkeep_all(struct hst_store *store, const struct hst_upkeep_options *options,
                   struct hst_error *err)
{
    int64_t rested_ns = hst_monotonic_ns();
    for (int state = HST_UPKEEP_DUE; state != HST_UPKEEP_DONE;) {
        int rc = hst_store_begin(store, HST_PATIENCE_NS, err);
        if (rc < 0)
            return rc;
        state = hst_upkeep_step(store, options, err);
        if (state == HST_UPKEEP_DONE)
            hst_store_want_checkpoint(store);
        if ((rc = hst_store_end(store, HST_MIN(state, 0), err)) < 0)
            return rc;
        if (hst_monotonic_ns() - rested_ns > 40 * HST_MS) {
            hst_let_others_write();
            rested_ns = hst_monotonic_ns();
        }
    }
    return 0;
}
