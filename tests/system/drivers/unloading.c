/*
 * Loads the library with dlopen, records, and closes it, twenty times. Every other time the run is
 * left on. The thread that recorded exits, and the process forks, only after each dlclose.
 */
#include "tests/system/drivers/forks.h"

#include <hindstat/hindstat.h>

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define FIND(library, name) ((__typeof__(name) *)dlsym(library, #name))

static int loads;

static void *load_and_record(void *path)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return "cannot load it";
    int rc = FIND(library, hst_start)(NULL);
    if (rc < 0 && rc != HST_ESTATE)
        return "cannot start";
    FIND(library, hst_counter_add)(FIND(library, hst_counter_get)("loads", NULL), 1);
    if (loads % 2 == 0 && FIND(library, hst_stop)() < 0)
        return "cannot stop";
    dlclose(library);
    return NULL;
}

int main(int argc, char **argv)
{
    for (; argc == 2 && loads < 20; loads++) {
        pthread_t thread;
        void *failure = "cannot make a thread";
        if (pthread_create(&thread, NULL, load_and_record, argv[1]) == 0)
            pthread_join(thread, &failure);
        pid_t child = MAY_FORK ? fork() : -1;
        if (child == 0)
            _exit(0);
        int status;
        if (failure || (MAY_FORK && (waitpid(child, &status, 0) != child || status))) {
            fprintf(stderr, "%s\n", failure ? (char *)failure : "the child failed");
            return 1;
        }
    }
    return 0;
}
