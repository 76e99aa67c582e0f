#include "query/analysis/collectives.h"

#include "store/base/text.h"

#include <ctype.h>

/* Arguments and template arguments are left out: a GEMM's often name a barrier. */
static bool has_word_of_collective(const char *name)
{
    static const char *const words[] = {"allreduce", "allgather",         "reducescatter",
                                        "alltoall",  "crossdevicereduce", "barrier"};
    char letters[256] = {0};
    size_t used = 0;
    for (int depth = 0; *name && used + 1 < sizeof(letters); name++)
        if (strchr("<(", *name))
            depth++;
        else if (strchr(">)", *name))
            depth -= depth > 0;
        else if (!depth && (isalnum((unsigned char)*name) || *name == '.'))
            letters[used++] = (char)tolower((unsigned char)*name);
    for (size_t i = 0; i < HST_LENGTH(words); i++)
        if (strstr(letters, words[i]))
            return true;
    return false;
}

bool hst_is_collective(const struct hst_task *task, const char *name)
{
    static const char *const libraries[] = {"nccl",    "rccl",    "hccl",   "hcom_",
                                            "mscclpp", "nvshmem", "deep_ep"};
    for (size_t i = 0; i < HST_LENGTH(libraries); i++)
        if (strcasestr(name, libraries[i]))
            return true;
    size_t at = 0;
    for (const char *pattern; (pattern = hst_option_next(task, "collective", &at));)
        if (strcmp(pattern, name) == 0 || hst_glob_matches(pattern, name))
            return true;
    return has_word_of_collective(name);
}
