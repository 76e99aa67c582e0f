/* For `hindstat run`: a run that records a child process, and not the caller. */
#pragma once

#include "recorder/config.h"

#include <sys/types.h>

/* The child must wait with its exec until this returns. `config->db` must be a resolved path. */
int hst_watch_start(const struct hst_config *config, pid_t child, const char *program,
                    struct hst_error *err);
int hst_watch_stop(int wait_status, struct hst_error *err);
