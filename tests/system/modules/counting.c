/* The C half of a Python program, which loads it with ctypes. */
#include <hindstat/hindstat.h>
#include <stddef.h>

int start(void)
{
    return hst_start(NULL);
}

void work(void)
{
    HST_SCOPE(scope, hst_op_get("c.work", NULL));
    hst_counter_add(hst_counter_get("shared.count", "b=2,a=1"), 100);
}
