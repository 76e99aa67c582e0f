#include "recorder/adapters/adapter.h"

#include "store/base/text.h"
#include "store/model/labels.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

#define LIBRARY_FILE "libhindstat.so.1"

const struct hst_services *hst_recorder;

static size_t padded(size_t size, size_t alignment)
{
    return (size + alignment - 1) / alignment * alignment;
}

static const struct hst_services *find_in_notes(const char *at, size_t size, size_t alignment)
{
    for (const char *end = at + size; at + sizeof(ElfW(Nhdr)) <= end;) {
        const ElfW(Nhdr) *note = (const void *)at;
        const char *content = at + padded(sizeof(*note) + note->n_namesz, alignment);
        at = content + padded(note->n_descsz, alignment);
        if (at <= end && note->n_type >= HST_SERVICES_VERSION &&
            note->n_namesz == sizeof(HST_SERVICES_NOTE) && note->n_descsz == sizeof(int32_t) &&
            memcmp(note + 1, HST_SERVICES_NOTE, note->n_namesz) == 0)
            return (const void *)((uintptr_t)content + (uintptr_t) * (const int32_t *)content);
    }
    return NULL;
}

static int look_for_recorder(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    const struct hst_services **found = context;
    for (size_t i = 0; i < object->dlpi_phnum && !*found; i++) {
        const ElfW(Phdr) *part = &object->dlpi_phdr[i];
        if (part->p_type == PT_NOTE)
            *found = find_in_notes((const char *)(object->dlpi_addr + part->p_vaddr), part->p_memsz,
                                   part->p_align == 8 ? 8 : 4);
    }
    return *found != NULL;
}

/* By its name it is then also the copy that the program gets, if it loads the library later. */
static void load_recorder(void)
{
    Dl_info self;
    const char *slash = dladdr(&hst_recorder, &self) ? strrchr(self.dli_fname, '/') : NULL;
    char path[PATH_MAX] = "";
    if (slash)
        snprintf(path, sizeof(path), "%.*s/../" LIBRARY_FILE, (int)(slash - self.dli_fname),
                 self.dli_fname);
    if (!slash || !dlopen(path, RTLD_NOW | RTLD_LOCAL))
        (void)dlopen(LIBRARY_FILE, RTLD_NOW | RTLD_LOCAL);
}

/* No lock is held here: a library's constructor may call in while another thread is in dlopen. */
const struct hst_services *hst_adapter_find(void)
{
    const struct hst_services *found = NULL;
    if (!dl_iterate_phdr(look_for_recorder, &found)) {
        load_recorder();
        dl_iterate_phdr(look_for_recorder, &found);
    }
    return found;
}

/* Threads that race find the same recorder, and it starts once. */
bool hst_adapter_connect(void)
{
    if (__atomic_load_n(&hst_recorder, __ATOMIC_ACQUIRE))
        return true;
    int saved_errno = errno;
    const struct hst_services *found = hst_adapter_find();
    bool is_recording = found && found->start();
    const struct hst_services *none = NULL;
    if (is_recording)
        __atomic_compare_exchange_n(&hst_recorder, &none, found, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE);
    errno = saved_errno;
    return is_recording;
}

void hst_adapter_spell_domain(struct hst_buffer *labels, const char *domain)
{
    char mended[256];
    hst_utf8_copy(mended, sizeof(mended), domain);
    if (*hst_trim(mended)) {
        hst_buffer_add_text(labels, "domain=");
        hst_labels_add_escaped(labels, hst_trim(mended));
    }
}

struct library_search {
    const char *stem;
    char path[PATH_MAX];
};

static int look_for_library(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct library_search *search = context;
    const char *slash = strrchr(object->dlpi_name, '/');
    if (!hst_starts_with(slash ? slash + 1 : object->dlpi_name, search->stem))
        return 0;
    snprintf(search->path, sizeof(search->path), "%s", object->dlpi_name);
    return 1;
}

static void *open_library(const char *stem, const char *const *paths, char *reason,
                          size_t reason_size)
{
    struct library_search search = {.stem = stem};
    const char *loaded[] = {search.path, NULL};
    if (dl_iterate_phdr(look_for_library, &search))
        paths = loaded;
    for (const char *const *path = paths; *path; path++) {
        void *library = dlopen(*path, RTLD_LAZY | RTLD_LOCAL);
        const char *error = dlerror();
        if (library)
            return library;
        if (path == paths)
            snprintf(reason, reason_size, "%s; put its folder in LD_LIBRARY_PATH", error);
    }
    return NULL;
}

bool hst_adapter_import(const char *stem, const char *const *paths,
                        const struct hst_import *imports, char *reason, size_t reason_size)
{
    void *library = open_library(stem, paths, reason, reason_size);
    for (; library && imports->name; imports++) {
        /* As the program itself would bind it, so that a tool that wraps the library sees us. */
        void *function = dlsym(RTLD_DEFAULT, imports->name);
        if (!function && !(function = dlsym(library, imports->name)) && !imports->is_optional) {
            snprintf(reason, reason_size, "%s has no function %s", stem, imports->name);
            library = NULL;
        }
        memcpy(imports->pointer, &function, sizeof(function));
    }
    dlerror(); /* The host must not find our failures there. */
    return library != NULL;
}
