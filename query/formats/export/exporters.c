/* The table of export formats. query/commands/export.c describes them and their options. */
#include "query/formats/export/export.h"

/* clang-format off */
extern const struct hst_exporter
    hst_exporter_chrome,
    hst_exporter_flamegraph,
    hst_exporter_folded,
    hst_exporter_ftrace,
    hst_exporter_prometheus,
    hst_exporter_lanes,
    hst_exporter_sqlite;

const struct hst_exporter *const hst_exporters[] = {
    &hst_exporter_chrome,
    &hst_exporter_ftrace,
    &hst_exporter_lanes,
    &hst_exporter_folded,
    &hst_exporter_flamegraph,
    &hst_exporter_prometheus,
    &hst_exporter_sqlite,
    NULL,
};
/* clang-format on */
