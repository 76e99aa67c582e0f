/*
 * A scan of a server, while its queries run. For use inside store/fleet alone.
 *
 * Besides the pieces of question.h and plan.h, they have:
 * {rows:TABLE}   the chosen rows of the wanted series, from FROM on
 * {lifetimes}    the same, with a row for each series and each stretch in which it existed
 * {row_place}    the first fields of a SELECT over those that adds to cells; or {lifetime_place}
 * {by_cell}      the GROUP BY
 */
#pragma once

#include "store/fleet/plan.h"
#include "store/fleet/source.h"
#include "store/read/cell_index.h"

struct hst_gathering {
    struct hst_catalog *catalog;
    const struct hst_scan_request *request;
    struct hst_scan *scan;
    struct hst_question question;
    struct hst_cell_index index;
    struct hst_error *err;

    /* From the place of the row at hand. */
    struct hst_cell like;
    HST_ARRAY(const char *) keys;
    char period[24];
    bool is_stray; /* Its run came after the catalog was loaded. */
};

int hst_gather(struct hst_gathering *gathering, const char *statement, hst_row_visitor *visit);
/* Reads the fields of a place. Returns 0, HST_ENOMEM or HST_EFORMAT. */
int hst_read_place(struct hst_gathering *gathering, struct hst_fields *row);
/* The cell at that place, for an outcome or -1. NULL if out of memory, or if it is a stray. */
struct hst_cell *hst_cell_at_place(struct hst_gathering *gathering, int outcome);
/* What a visitor returns when that gave NULL. */
int hst_without_cell(const struct hst_gathering *gathering);
/* Reads the fields id, node, pid and run_start_ns. NULL if out of memory. */
const struct hst_run *hst_read_run_of_row(struct hst_gathering *gathering, struct hst_fields *row);

/* values.c: adds the rows of the scan's type to their cells. */
int hst_gather_values(struct hst_gathering *gathering);
/* totals.c: for cells of one counter and one period. */
int hst_gather_totals(struct hst_gathering *gathering);
