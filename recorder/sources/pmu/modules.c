/*
 * (1) A file is read at its first sample, not when it is mapped: most are never sampled.
 * (2) Only a regular file with the mapping's inode is read. After a deploy the path may lead to
 *     another build, whose names would be wrong, or to anything else.
 *     A separate debug file must have its build id.
 * (3) No descriptor outlasts a call, so we pin no file and take none from the host's budget.
 */
#include "recorder/sources/pmu/modules.h"

#include "recorder/sources/pmu/debug_files.h"
#include "recorder/sources/pmu/host.h"
#include "recorder/sources/pmu/symbols.h"
#include "store/base/numbers.h"
#include "store/base/text.h"

#include <inttypes.h>
#include <link.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MODULES_MAX = 16384, SYMBOL_BYTES_MAX = 64 * HST_MIB };

enum reading { UNREAD, READ, READ_AGAIN_LATER };

struct identity {
    uint64_t device, inode, generation;
    char path[PATH_MAX]; /* Only what is used of this is stored. */
};

struct hst_module {
    enum reading reading;
    bool kept;
    struct hst_symbols symbols;
    char *debug_path;         /* Where the functions came from, if not from the file itself. */
    struct timespec modified; /* Of the file that they came from. */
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

/* Memory that has no name, or only that of the heap or one that its owner gave it. */
static bool is_anonymous(const char *path)
{
    return !path[0] || hst_starts_with(path, "//") || hst_starts_with(path, "[anon") ||
           strcmp(path, "[heap]") == 0;
}

int hst_modules_intern(struct hst_modules *modules, const struct hst_mapped_file *file,
                       struct hst_module **out)
{
    static const char deleted[] = " (deleted)";
    struct identity identity;
    identity.device = file->device;
    identity.inode = file->inode;
    identity.generation = file->generation;
    snprintf(identity.path, sizeof(identity.path), "%s", file->path);
    if (hst_ends_with(identity.path, deleted))
        identity.path[strlen(identity.path) - strlen(deleted)] = '\0';
    size_t key_size = offsetof(struct identity, path) + strlen(identity.path) + 1;

    bool anonymous = is_anonymous(identity.path);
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

static int open_if_same(const char *path, uint64_t inode, struct stat *status)
{
    int fd = hst_open_regular_file(path, 0, status);
    /* Between a mapping and stat, overlayfs changes the device and the inode's high bits. */
    if (fd < 0 || (uint32_t)status->st_ino == (uint32_t)inode)
        return fd;
    close(fd);
    return -1;
}

/*
 * A container's path starts at its own root. A deleted program is still at `exe`. A deleted library
 * is in `map_files`, for the privileged.
 */
static int open_mapped_file(pid_t pid, const struct hst_mapping *mapping, struct stat *status)
{
    const struct hst_module *module = mapping->module;
    if (module->path[0] != '/')
        return -1;
    char inside[HST_PROC_PATH_SIZE + PATH_MAX];
    char program[HST_PROC_PATH_SIZE];
    char mapped[HST_PROC_PATH_SIZE];
    hst_host_proc_path(inside, pid, "root");
    snprintf(inside + strlen(inside), PATH_MAX, "%s", module->path);
    hst_host_proc_path(program, pid, "exe");
    snprintf(mapped, sizeof(mapped), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, mapping->start,
             mapping->end);
    const char *const ways[] = {inside, module->path, program, mapped};
    int fd = -1;
    for (size_t i = 0; fd < 0 && i < HST_LENGTH(ways); i++)
        fd = open_if_same(ways[i], module->inode, status);
    return fd;
}

/* All processes of one word size have the same vDSO. A 32-bit one has it below 4 GiB. */
static bool is_our_vdso(const struct hst_mapping *mapping)
{
    return strcmp(mapping->module->path, "[vdso]") == 0 && mapping->start > UINT32_MAX;
}

static int open_copy_of_vdso(struct stat *status)
{
    const ElfW(Ehdr) *image = (const void *)getauxval(AT_SYSINFO_EHDR);
    int fd = image ? memfd_create("vdso", MFD_CLOEXEC) : -1;
    if (fd < 0)
        return -1;
    size_t size = image->e_shoff + (size_t)image->e_shnum * image->e_shentsize;
    if (write(fd, image, size) > 0 && fstat(fd, status) == 0)
        return fd;
    close(fd);
    return -1;
}

static bool try_debug_file(struct hst_module *module, const char *path, size_t max_bytes)
{
    struct stat status;
    struct hst_symbols found = {0};
    int fd = hst_open_regular_file(path, 0, &status);
    if (fd < 0)
        return false;
    bool fits = hst_symbols_read(&found, fd, max_bytes) == 0 && !found.is_stripped &&
                strcmp(found.build_id, module->symbols.build_id) == 0 &&
                (module->debug_path = strdup(path));
    close(fd);
    if (fits) { /* Its segments hold no bytes, so only those of the mapped file place an address. */
        struct hst_symbols stripped = module->symbols;
        module->symbols = found;
        module->symbols.segments = stripped.segments;
        stripped.segments = found.segments;
        found = stripped;
        module->modified = status.st_mtim;
    }
    hst_symbols_free(&found);
    return fits;
}

/* Among the process's files first, and then among ours. */
static void find_debug_file(struct hst_module *module, pid_t pid, size_t max_bytes)
{
    char root[HST_PROC_PATH_SIZE];
    char path[PATH_MAX];
    hst_host_proc_path(root, pid, "root");
    const char *const roots[] = {root, ""};
    for (size_t i = 0; i < HST_LENGTH(roots); i++) {
        struct hst_debug_clues clues = {roots[i], HST_DEBUG_FOLDER, module->path,
                                        module->symbols.build_id, module->symbols.debug_link};
        size_t places = module->path[0] == '/' ? SIZE_MAX : 1;
        for (size_t place = 0; place < places && hst_debug_place(&clues, place, path); place++)
            if (try_debug_file(module, path, max_bytes))
                return;
    }
}

static void read_module(struct hst_modules *modules, pid_t pid, const struct hst_mapping *mapping)
{
    struct hst_module *module = mapping->module;
    size_t max_bytes = SYMBOL_BYTES_MAX - HST_MIN(modules->symbol_bytes, SYMBOL_BYTES_MAX);
    struct stat status;
    module->reading = READ_AGAIN_LATER;
    bool is_vdso = is_our_vdso(mapping);
    int fd = is_vdso ? open_copy_of_vdso(&status) : open_mapped_file(pid, mapping, &status);
    if (fd < 0)
        return;
    if (hst_symbols_read(&module->symbols, fd, max_bytes) == 0)
        module->reading = READ;
    if (is_vdso)
        hst_symbols_follow_jumps(&module->symbols, fd);
    close(fd);
    module->modified = status.st_mtim;
    if (module->symbols.is_stripped && module->symbols.build_id[0])
        find_debug_file(module, pid, max_bytes);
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
    int fd = module->debug_path ? hst_open_regular_file(module->debug_path, 0, &status)
                                : open_mapped_file(pid, mapping, &status);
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

bool hst_module_is_code_file(const struct hst_module *module)
{
    return module && !hst_starts_with(module->path, "/memfd:") &&
           !hst_starts_with(module->path, "/dev/zero");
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
    free(module->debug_path);
    module->debug_path = NULL;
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
