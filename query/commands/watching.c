#include "query/commands/watching.h"

#include "recorder/sources/pmu/collectors.h"

#include <sys/resource.h>

void hst_raise_own_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static void say_trouble(const char *name, const char *status, const char *detail)
{
    hst_say("hindstat: %s%s%s: %s", name, status ? " is " : "", status ?: "", detail);
}

size_t hst_say_troubles(void)
{
    return hst_collectors_each_trouble(say_trouble);
}
