/* The control of runs, as far as the rest of hindstat needs it. */
#pragma once

#include "recorder/config/config.h"
#include "recorder/sources/pmu/target.h"
#include "store/model/snapshot.h"

#include <sys/types.h>

/* Starts one by the settings, unless one is on. False if none is on then. */
bool hst_start_for_adapter(void);

/*
 * For `hindstat run`: a run that records a child process, and not the caller. The child must wait
 * with its exec until this returns. `config->db` must be a resolved path. For `hindstat attach`,
 * `target` is recorded instead, and `child` is only the pid that the run shows.
 */
int hst_watch_start(const struct hst_config *config, pid_t child,
                    const struct hst_target_names *target, const char *program,
                    struct hst_error *err);
int hst_watch_stop(struct hst_optional wait_status, struct hst_error *err);
/* For others in this process who use SQLite inside the gate: makes forks heed it. */
int hst_control_share_sqlite(struct hst_error *err);
