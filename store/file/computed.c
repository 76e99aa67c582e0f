#include "store/file/computed.h"

#include "store/file/schema.h"

#include <stdio.h>

bool hst_is_own_table(const char *name)
{
    char definition[128];
    snprintf(definition, sizeof(definition), "CREATE TABLE %.100s (", name);
    for (const char *const *migration = hst_migrations; *migration; migration++)
        if (strcasestr(*migration, definition))
            return true;
    /* A table hides one of SQLite's, or of ours, that has its name and is not stored. */
    return strncasecmp(name, "pragma_", strlen("pragma_")) == 0 ||
           strcasecmp(name, "trace_events") == 0;
}
