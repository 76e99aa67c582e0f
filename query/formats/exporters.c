/* The table of export formats. query/commands/export.c describes them and their options. */
#include "query/formats/export.h"

/* clang-format off */
const struct hst_exporter *const hst_exporters[] = {
    NULL,
};
/* clang-format on */
