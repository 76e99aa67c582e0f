#include "store/base/library.h"

#include <dlfcn.h>
#include <string.h>

int hst_load_library(const char *const *files, const char *const *symbols, void *pointers,
                     struct hst_error *err)
{
    void *library = NULL;
    for (size_t i = 0; !library && files[i]; i++)
        library = dlopen(files[i], RTLD_LAZY);
    for (size_t i = 0; symbols[i]; i++) {
        void *address = library ? dlsym(library, symbols[i]) : NULL;
        if (!address)
            return hst_fail(err, HST_EINVAL, "cannot load %s: %s", files[0], dlerror());
        memcpy((void **)pointers + i, &address, sizeof(address));
    }
    return 0;
}
