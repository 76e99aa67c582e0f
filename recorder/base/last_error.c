/* The text is on the heap, since thread-local storage must stay tiny for dlopen to work. */
#include "recorder/base/last_error.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static const char no_memory[] = "out of memory";
static pthread_once_t key_once = PTHREAD_ONCE_INIT;
static pthread_key_t key;
static int key_error;

static void free_text(void *text)
{
    if (text != no_memory)
        free(text);
}

static void make_key(void)
{
    key_error = pthread_key_create(&key, free_text);
}

int hst_keep_error(const struct hst_error *err)
{
    pthread_once(&key_once, make_key);
    if (!key_error) {
        void *old = pthread_getspecific(key);
        char *text = strdup(err->message);
        free_text(pthread_setspecific(key, text ? text : no_memory) == 0 ? old : text);
    }
    return hst_error_code(err);
}

const char *hst_last_error(void)
{
    pthread_once(&key_once, make_key);
    const char *text = key_error ? NULL : pthread_getspecific(key);
    return text ? text : "";
}
