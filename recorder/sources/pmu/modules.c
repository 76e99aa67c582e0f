/*
 * (1) A file is read at its first sample, not when it is mapped: most are never sampled.
 * (2) Only a regular file with the mapping's inode is read. After a deploy the path may lead to
 *     another build, whose names would be wrong, or to anything else.
 * (3) No descriptor outlasts a call, so we pin no file and take none from the host's budget.
 */
#include "recorder/sources/pmu/modules.h"

#include "recorder/sources/pmu/host.h"
#include "recorder/sources/pmu/symbols.h"
#include "store/base/numbers.h"
#include "store/base/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MODULES_MAX = 16384, SYMBOL_BYTES_MAX = 64 * HST_MIB };

enum reading { UNREAD, READ, READ_AGAIN_LATER };

struct identity {
    uint64_t inode, generation;
    char path[PATH_MAX]; /* Only what is used of this is stored. */
};

struct hst_module {
    enum reading reading;
    bool kept;
    struct hst_symbols symbols;
    struct timespec modified; /* Of the file that `symbols` came from. */
    struct hst_map names;     /* From a symbol to its name in `texts`. */
    struct hst_arena texts;

    uint64_t inode;
    const char *path;  /* These two point into `key`. */
    const char *shown; /* The path as UTF-8. */
    size_t key_size;
    char key[]; /* A struct identity, then `shown`. */
};

static struct hst_module *new_module(const struct identity *identity, size_t key_size)
{
    size_t shown_size = strlen(identity->path) + 1;
    struct hst_module *module = calloc(1, sizeof(*module) + key_size + shown_size);
    if (!module)
        return NULL;
    memcpy(module->key, identity, key_size);
    hst_utf8_copy(module->key + key_size, shown_size, identity->path);
    module->key_size = key_size;
    module->inode = identity->inode;
    module->path = module->key + offsetof(struct identity, path);
    module->shown = module->key + key_size;
    return module;
}

int hst_modules_intern(struct hst_modules *modules, const struct hst_file_identity *file,
                       struct hst_module **out)
{
    static const char deleted[] = " (deleted)";
    struct identity identity;
    identity.inode = file->inode;
    identity.generation = file->generation;
    snprintf(identity.path, sizeof(identity.path), "%s", file->path);
    if (hst_ends_with(identity.path, deleted))
        identity.path[strlen(identity.path) - strlen(deleted)] = '\0';
    size_t key_size = offsetof(struct identity, path) + strlen(identity.path) + 1;

    bool anonymous = !identity.path[0] || hst_starts_with(identity.path, "//");
    struct hst_module *module = hst_map_get(&modules->by_identity, &identity, key_size);
    if (!module && !anonymous && modules->all.count < MODULES_MAX) {
        module = new_module(&identity, key_size);
        if (!module || !hst_array_reserve(&modules->all, modules->all.count + 1) ||
            !hst_map_put(&modules->by_identity, module->key, key_size, module)) {
            free(module);
            return HST_ENOMEM;
        }
        modules->all.items[modules->all.count++] = module;
    }
    *out = module;
    return 0;
}

/* O_PATH opens no device and waits for no FIFO. What it found is then opened by descriptor. */
static int open_if_same(const char *path, uint64_t inode, struct stat *status)
{
    int handle = open(path, O_PATH | O_CLOEXEC);
    if (handle < 0)
        return -1;
    int fd = -1;
    /* Between a mapping and stat, overlayfs changes the device and the inode's high bits. */
    if (fstat(handle, status) == 0 && S_ISREG(status->st_mode) &&
        (uint32_t)status->st_ino == (uint32_t)inode) {
        char by_descriptor[HST_PROC_PATH_SIZE];
        snprintf(by_descriptor, sizeof(by_descriptor), "/proc/thread-self/fd/%d", handle);
        fd = open(by_descriptor, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    }
    close(handle);
    return fd;
}

/* A deleted program is still at `exe`. A deleted library is in `map_files`, for the privileged. */
static int open_mapped_file(pid_t pid, const struct hst_mapping *mapping, struct stat *status)
{
    const struct hst_module *module = mapping->module;
    if (module->path[0] != '/')
        return -1;
    char program[HST_PROC_PATH_SIZE];
    char mapped[HST_PROC_PATH_SIZE];
    hst_host_proc_path(program, pid, "exe");
    snprintf(mapped, sizeof(mapped), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, mapping->start,
             mapping->end);
    const char *const ways[] = {module->path, program, mapped};
    int fd = -1;
    for (size_t i = 0; fd < 0 && i < HST_LENGTH(ways); i++)
        fd = open_if_same(ways[i], module->inode, status);
    return fd;
}

static void read_module(struct hst_modules *modules, pid_t pid, const struct hst_mapping *mapping)
{
    struct hst_module *module = mapping->module;
    struct stat status;
    module->reading = READ_AGAIN_LATER;
    int fd = open_mapped_file(pid, mapping, &status);
    if (fd < 0)
        return;
    if (hst_symbols_read(&module->symbols, fd, SYMBOL_BYTES_MAX - modules->symbol_bytes) == 0)
        module->reading = READ;
    close(fd);
    module->modified = status.st_mtim;
    modules->symbol_bytes += hst_symbols_bytes(&module->symbols);
}

static void read_name(pid_t pid, const struct hst_mapping *mapping, const struct hst_symbol *symbol,
                      char name[HST_FUNCTION_NAME_SIZE])
{
    const struct hst_module *module = mapping->module;
    if (module->symbols.names) {
        hst_symbols_name(&module->symbols, symbol, -1, name);
        return;
    }
    name[0] = '\0';
    struct stat status;
    int fd = open_mapped_file(pid, mapping, &status);
    if (fd < 0)
        return;
    if (status.st_mtim.tv_sec == module->modified.tv_sec &&
        status.st_mtim.tv_nsec == module->modified.tv_nsec)
        hst_symbols_name(&module->symbols, symbol, fd, name);
    close(fd);
}

static const char *name_of(pid_t pid, const struct hst_mapping *mapping,
                           const struct hst_symbol *symbol)
{
    struct hst_module *module = mapping->module;
    char *known = hst_map_get(&module->names, symbol, sizeof(*symbol));
    if (known)
        return known;
    char name[HST_FUNCTION_NAME_SIZE];
    read_name(pid, mapping, symbol, name);
    char *copy = name[0] ? hst_arena_text(&module->texts, name) : NULL;
    if (copy)
        hst_map_put(&module->names, symbol, sizeof(*symbol), copy); /* It is only a cache. */
    return copy ? copy : "";
}

struct hst_frame hst_modules_describe(struct hst_modules *modules, pid_t pid,
                                      const struct hst_mapping *mapping, uint64_t address)
{
    struct hst_module *module = mapping->module;
    module->kept = true;
    if (module->reading == UNREAD)
        read_module(modules, pid, mapping);
    /* The kernel gives no useful offset for the likes of [vdso]. */
    uint64_t offset = address - mapping->start + (module->path[0] == '/' ? mapping->offset : 0);
    uint64_t in_file = hst_symbols_address(&module->symbols, offset);
    const struct hst_symbol *symbol = hst_symbols_find(&module->symbols, in_file);
    return (struct hst_frame){
        .function = symbol ? name_of(pid, mapping, symbol) : "",
        .module = module->shown,
        .build_id = module->symbols.build_id,
        .address = in_file,
    };
}

void hst_module_keep(struct hst_module *module)
{
    if (module)
        module->kept = true;
}

static void forget_symbols(struct hst_modules *modules, struct hst_module *module)
{
    modules->symbol_bytes -= hst_symbols_bytes(&module->symbols);
    hst_symbols_free(&module->symbols);
    hst_map_free(&module->names);
    hst_arena_free(&module->texts);
    module->reading = UNREAD;
}

void hst_modules_sweep(struct hst_modules *modules)
{
    size_t left = 0;
    hst_array_each (each, &modules->all) {
        struct hst_module *module = *each;
        if (!module->kept || module->reading == READ_AGAIN_LATER)
            forget_symbols(modules, module);
        if (module->kept) {
            module->kept = false;
            modules->all.items[left++] = module;
        } else {
            hst_map_remove(&modules->by_identity, module->key, module->key_size);
            free(module);
        }
    }
    modules->all.count = left;
}

void hst_modules_free(struct hst_modules *modules)
{
    hst_array_each (module, &modules->all) {
        forget_symbols(modules, *module);
        free(*module);
    }
    hst_array_free(&modules->all);
    hst_map_free(&modules->by_identity);
}
