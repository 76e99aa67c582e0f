#include "recorder/adapters/nvtx/names.h"

#include "recorder/adapters/adapter.h"
#include "store/base/arena.h"
#include "store/base/map.h"

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>

enum { TEXTS_BYTES_MAX = 64 << 20, BYTES_PER_ENTRY = 64, CATEGORY_SLOTS = 4096 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
/* Under the mutex. */
static struct hst_arena arena;
static struct hst_map texts;
static size_t texts_bytes, category_count;

/* At most half full. A slot is taken under the mutex, and its name is stored last. */
static struct category {
    const char *name, *domain;
    uint32_t number;
} categories[CATEGORY_SLOTS];

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

void hst_nvtx_names_start(void)
{
    pthread_atfork(lock, unlock, unlock);
}

const char *hst_nvtx_register(const char *text)
{
    if (!text)
        return NULL;
    int saved_errno = errno;
    size_t length = strnlen(text, HST_NVTX_TEXT_BYTES - 1);
    lock();
    char *kept = hst_map_get(&texts, text, length);
    if (!kept && texts_bytes < TEXTS_BYTES_MAX && (kept = hst_arena_copy(&arena, text, length))) {
        texts_bytes += length + BYTES_PER_ENTRY;
        (void)hst_map_put(&texts, kept, length, kept);
    }
    unlock();
    errno = saved_errno;
    return kept;
}

const char *hst_nvtx_domain(const char *name)
{
    struct hst_buffer labels = {0};
    if (name)
        hst_adapter_spell_domain(&labels, name);
    const char *domain = name ? hst_nvtx_register(hst_buffer_text(&labels)) : NULL;
    hst_buffer_free(&labels);
    return domain;
}

/* Its slot, or the free one where it belongs; and the name that was there. */
static struct category *find_category(const char *domain, uint32_t number, const char **name)
{
    const uint64_t key[] = {(uintptr_t)domain, number};
    for (uint64_t i = hst_hash(key, sizeof(key));; i++) {
        struct category *category = &categories[i % CATEGORY_SLOTS];
        *name = __atomic_load_n(&category->name, __ATOMIC_ACQUIRE);
        if (!*name || (category->domain == domain && category->number == number))
            return category;
    }
}

void hst_nvtx_name_category(const char *domain, uint32_t number, const char *name)
{
    if (!(name = hst_nvtx_register(name)))
        return;
    lock();
    const char *before;
    struct category *category = find_category(domain, number, &before);
    bool is_new = !before && category_count < CATEGORY_SLOTS / 2;
    if (is_new) {
        category->domain = domain;
        category->number = number;
        category_count++;
    }
    if (before || is_new)
        __atomic_store_n(&category->name, name, __ATOMIC_RELEASE);
    unlock();
}

const char *hst_nvtx_category(const char *domain, uint32_t number)
{
    const char *name;
    find_category(domain, number, &name);
    return name;
}

const char *hst_nvtx_narrow(const wchar_t *wide, char *out, size_t size)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    if (!wide)
        return NULL;
    char *at = out;
    for (; *wide; wide++) {
        uint32_t c = (uint32_t)*wide;
        if (c > 0x10ffff || (c >= 0xd800 && c < 0xe000))
            c = 0xfffd;
        int more = (c >= 0x80) + (c >= 0x800) + (c >= 0x10000);
        if ((size_t)(at - out + more + 1) >= size)
            break;
        *at++ = (char)(leads[more] | c >> 6 * more);
        while (more--)
            *at++ = (char)(0x80 | (c >> 6 * more & 0x3f));
    }
    *at = '\0';
    return out;
}
