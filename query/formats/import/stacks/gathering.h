/*
 * Gathering the samples of a file into periods.
 *
 * (1) For each sample: give its time, then its frames from the outermost, then its weight.
 * (2) Periods end on multiples of their length. A sample that comes late counts in the open one.
 * (3) A period whose stacks grow too many is closed early, so memory stays bounded.
 */
#pragma once

#include "query/formats/import/import.h"
#include "store/model/call_tree.h"

enum { HST_IMPORTED_DEPTH_MAX = 16384 };

/* Zero it, and set `import`. */
struct hst_gathering {
    struct hst_import *import;
    bool is_open;
    int64_t start_ns, latest_ns, end_ns;
    size_t bytes;
    struct hst_call_tree functions; /* Numbered as the frames of the period are. */
    struct hst_map rows, threads;
    HST_ARRAY(uint32_t) key; /* Of the sample: its series, its thread, then its frames. */
    struct hst_arena arena;
};

int hst_gather_start(struct hst_gathering *gathering, int64_t time_ns, uint32_t series,
                     int32_t tid);
/* The texts need not be UTF-8. */
int hst_gather_thread_name(struct hst_gathering *gathering, const char *name);
int hst_gather_frame(struct hst_gathering *gathering, const char *function, const char *module);
int hst_gather_weight(struct hst_gathering *gathering, int64_t samples, int64_t weight);
/* Closes the last period if `rc` is 0, and frees all. Returns the first error. */
int hst_gather_end(struct hst_gathering *gathering, int rc);

int hst_declare_sampled(struct hst_import *import, const char *event, const char *unit,
                        uint32_t *series);
/* As hst_import_line, but refuses lines that only a CR parts, which would read as one name. */
int hst_stack_line(struct hst_import *import, char **line);
/* Offers `vote` each whole line of the file's head, until it returns false. It may change one. */
void hst_each_head_line(const struct hst_import *import, bool (*vote)(void *context, char *line),
                        void *context);
