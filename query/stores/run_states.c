/* What state a stored run is in by now, and whether a task is about it. */
#include "query/stores/stores.h"

#include "store/base/text.h"

enum hst_run_state hst_state_now(const struct hst_task *task, const struct hst_stored_run *run)
{
    static const enum hst_run_state states[] = {
        [HST_SEEN_ALIVE] = HST_RUNNING,
        [HST_SEEN_WAITING] = HST_DIED,
        [HST_SEEN_DEAD_ELSEWHERE] = HST_UNKNOWN,
    };
    if (run->run.state != HST_RUNNING)
        return run->run.state;
    hst_array_each (sighting, &task->sightings)
        if (strcmp(sighting->run_id, run->run.id) == 0)
            return states[sighting->kind];
    hst_int128 silent_ns = (hst_int128)task->now_ns - run->end_ns - run->lag_ns;
    return silent_ns < (hst_int128)2 * run->run.period_ns + (int64_t)HST_SILENCE_NS ? HST_RUNNING
                                                                                    : HST_UNKNOWN;
}

const char *const hst_run_keys[] = {"state", NULL};

bool hst_run_passes(const struct hst_task *task, const struct hst_stored_run *run)
{
    struct hst_condition on_runs[HST_CONDITIONS_MAX];
    struct hst_filter filter = {.conditions.items = on_runs};
    bool asks_state = false;
    bool has_state = false;
    hst_array_each (condition, &task->filter.conditions) {
        if (strcmp(condition->key, "state") == 0 && hst_has_own_key(task, "state")) {
            bool is_named =
                hst_glob_matches(condition->value, hst_run_state_names[hst_state_now(task, run)]);
            if (condition->negated && is_named)
                return false;
            asks_state |= !condition->negated;
            has_state |= is_named;
        } else if (hst_word_index(hst_builtin_keys, condition->key) <= HST_KEY_RUN) {
            on_runs[filter.conditions.count++] = *condition;
        }
    }
    return (has_state || !asks_state) && hst_run_in_reach(run, &task->filter) &&
           hst_filter_matches(&filter, &(struct hst_subject){.run = &run->run, .outcome = -1});
}

void hst_note_conditions_on_series(struct hst_task *task)
{
    hst_array_each (condition, &task->filter.conditions)
        if (hst_word_index(hst_builtin_keys, condition->key) > HST_KEY_RUN)
            hst_note(task, "warning: --where %s is left out: it chooses series, and %s takes runs",
                     condition->key, task->command->name);
}
