#include "query/formats/export/export.h"

#define DECLARATION(name, help) extern const struct hst_exporter hst_exporter_##name;
HST_EXPORTERS(DECLARATION)

#define ADDRESS(name, help) &hst_exporter_##name,
const struct hst_exporter *const hst_exporters[] = {HST_EXPORTERS(ADDRESS) NULL};
