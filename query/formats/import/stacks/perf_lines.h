/*
 * The lines of `perf script`. A sample is a heading, of which -F may leave out any part:
 *
 *     COMM PID/TID [CPU] MISC DATE CLOCK SECONDS: PERIOD EVENT: REST
 *
 * and then a line for each frame, innermost first. With no call chains, REST is its one frame:
 *
 *     ADDRESS SYMBOL+0xOFFSET (FILE)
 *
 * The parsers cut a line into its parts, which point into it.
 */
#pragma once

#include "store/model/snapshot.h"

struct hst_perf_heading {
    const char *comm; /* "" if it is left out, as is the event. */
    const char *event;
    struct hst_optional pid, tid, time_ns, period;
    char *rest;
    bool is_certain; /* It has parts that other text would not. If not, frames must follow. */
};

struct hst_perf_frame {
    uint64_t address;
    const char *function, *module; /* As a recorded frame has them. */
};

/* Whether the line has the time of a sample. */
bool hst_perf_line_has_time(const char *line);
bool hst_perf_line_starts_with_address(const char *line);
struct hst_perf_heading hst_parse_perf_heading(char *line);
/* The line must start with an address. */
struct hst_perf_frame hst_parse_perf_frame(char *line);
