#include "query/commands/adapters.h"

#include "store/base/text.h"

#include <libgen.h>
#include <unistd.h>

#ifndef HST_LIBDIR_FROM_BINDIR
#define HST_LIBDIR_FROM_BINDIR "../lib"
#endif

enum { NVTX, CUPTI, MSPTI, NONE };

static const char *const names[] = {"nvtx", "cupti", "mspti", "none", NULL};
static const char *const variables[] = {"NVTX_INJECTION64_PATH", "CUDA_INJECTION64_PATH"};

/* The absolute path of a file that exists, or NULL. */
static const char *find_in(struct hst_task *task, const char *folder, const char *file)
{
    char path[PATH_MAX];
    const char *joined = hst_arena_printf(&task->arena, "%s/%s", folder, file);
    return joined && realpath(joined, path) ? hst_arena_text(&task->arena, path) : NULL;
}

/* From our own file, so that it holds for any prefix. The second place is that of a build. */
static const char *find_module(struct hst_task *task, int adapter)
{
    static const char *const places[] = {HST_LIBDIR_FROM_BINDIR, "../lib"};
    char self[PATH_MAX];
    const char *folder = realpath("/proc/self/exe", self) ? dirname(self) : NULL;
    const char *path = NULL;
    for (size_t i = 0; folder && !path && i < HST_LENGTH(places); i++) {
        char file[PATH_MAX];
        snprintf(file, sizeof(file), "%s/hindstat/%s.so", places[i], names[adapter]);
        path = find_in(task, folder, file);
    }
    return path;
}

/* The folder that has it, as the loader or else CANN's own variable says. NULL if there is none. */
static const char *find_mspti_folder(struct hst_task *task)
{
    const char *home = getenv("ASCEND_HOME_PATH") ?: "/usr/local/Ascend/ascend-toolkit/latest";
    char *folders = hst_arena_printf(&task->arena, "%s:%s/lib64:%s/tools/mspti/lib64",
                                     getenv("LD_LIBRARY_PATH") ?: "", home, home);
    for (const char *folder; (folder = strsep(&folders, ":"));)
        if (*folder && find_in(task, folder, "libmspti.so"))
            return find_in(task, folder, ".");
    return NULL;
}

/* MSPTI sees devices and copies only if it is preloaded too, and under that very name. */
static int preload(struct hst_task *task, const char *module)
{
    const char *before = getenv("LD_PRELOAD") ?: "";
    const char *library = "";
    if (!strstr(before, "libmspti.so")) {
        const char *folder = find_mspti_folder(task);
        if (!folder)
            return hst_fail(&task->err, HST_EACCESS,
                            "cannot find libmspti.so in LD_LIBRARY_PATH or under "
                            "ASCEND_HOME_PATH; source CANN's set_env.sh first");
        library = hst_arena_printf(&task->arena, ":%s/libmspti.so", folder);
    }
    if (library && (strpbrk(module, " :") || strpbrk(library + !!*library, " :")))
        return hst_fail(&task->err, HST_EINVAL,
                        "LD_PRELOAD cannot name a path with a space or a colon: %s%s", module,
                        library);
    /* Ours comes before MSPTI, and otherwise last, since a sanitizer insists on being first. */
    const char *all = NULL;
    if (library && *library)
        all =
            hst_arena_printf(&task->arena, "%s%s%s%s", before, *before ? ":" : "", module, library);
    else if (library)
        all = hst_arena_printf(&task->arena, "%s:%s", module, before);
    return all && setenv("LD_PRELOAD", all, 1) == 0 ? 0 : hst_fail_memory(&task->err);
}

static int switch_on(struct hst_task *task, int adapter)
{
    const char *module = find_module(task, adapter);
    if (!module)
        return hst_fail(
            &task->err, HST_EACCESS, "the adapter %s is not installed%s", names[adapter],
            adapter == MSPTI ? "" : "; it is built only where NVIDIA's headers are found");
    if (adapter == MSPTI)
        return preload(task, module);
    return setenv(variables[adapter], module, 1) == 0 ? 0 : hst_fail_memory(&task->err);
}

static int parse_adapters(struct hst_task *task, unsigned *chosen)
{
    struct hst_items items = {0};
    for (const char *word; (word = hst_option_item(task, "adapters", &items));) {
        int adapter = hst_choose(names, word, "adapter", &task->err);
        if (adapter < 0)
            return adapter;
        *chosen |= 1U << adapter;
    }
    return task->arena.failed ? hst_fail_memory(&task->err) : 0;
}

int hst_export_adapters(struct hst_task *task)
{
    unsigned chosen = 0;
    int rc = parse_adapters(task, &chosen);
    const char *other_tool = getenv(variables[NVTX]);
    if (!chosen && !(other_tool && *other_tool) && find_module(task, NVTX))
        chosen = 1U << NVTX;
    for (int adapter = 0; rc == 0 && adapter < NONE; adapter++)
        if (chosen >> adapter & 1)
            rc = switch_on(task, adapter);
    return rc;
}

/* The reason that the first run since our start has stored, or NULL. */
static const char *find_failure(struct hst_task *task, int adapter)
{
    const char *labels =
        hst_arena_printf(&task->arena, "{\"cause\":\"%s_unavailable\"}", names[adapter]);
    const struct hst_filter all = HST_FILTER_ALL;
    const char *reason = NULL;
    hst_series_list list = {0};
    struct hst_error ignored; /* The program's exit status matters more. */
    hst_array_each (stored, &task->catalog.runs) {
        if (reason || !labels || (*stored)->run.start_ns < task->now_ns ||
            hst_catalog_series(&task->catalog, *stored, &all, &task->arena, &list, &ignored) < 0)
            continue;
        hst_array_each (item, &list)
            if (strcmp(item->series.name, HST_LOST_SERIES) == 0 &&
                strcmp(item->series.labels, labels) == 0)
                reason = item->series.help;
    }
    hst_array_free(&list);
    return reason;
}

void hst_say_adapter_failures(struct hst_task *task)
{
    unsigned chosen = 0;
    parse_adapters(task, &chosen);
    for (int adapter = CUPTI; adapter <= MSPTI; adapter++) {
        const char *reason = chosen >> adapter & 1 ? find_failure(task, adapter) : NULL;
        if (reason)
            hst_say("hindstat: the adapter %s missed activity: %s", names[adapter], reason);
    }
}
