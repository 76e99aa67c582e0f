/*
 * Preloaded into a program, this makes a fault strike at the Nth call of some kinds.
 *
 * $FAULT_FILE holds a struct plan, which the test writes and may change while the program runs.
 * Its layout and the numbers below are repeated in tally.py.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

/* A sanitizer calls some of these before it is ready. */
#define BARE __attribute__((no_sanitize("address", "thread", "undefined")))
#define NEXT(name)                                                                                 \
    ({                                                                                             \
        static __typeof__(name) *next;                                                             \
        next ? next : (next = dlsym(RTLD_NEXT, #name));                                            \
    })

enum kind {
    FILES = 1, /* Making, locking or removing one. */
    WRITE = 2,
    COMMIT = 4,
    COMMITTED = 8,
    CHECKPOINT = 16,
    OPENED = 32, /* The segment of a dead process. */
    MEMORY = 64,
    SQLITE_MEMORY = 128,
};
enum action { KILL, STOP, HANG, FAIL_ONCE, KEEP_FAILING };

static volatile struct plan {
    int64_t kinds; /* Clearing it ends the fault. */
    int64_t nth, action;
    int64_t clock_step_ns, filesystem_type;
    int64_t calls, strikes;
    int64_t locked_writes, unlocked_writes; /* By SQLite, with and without a flock held. */
} * plan;

static uintptr_t sqlite_start, sqlite_end;
static __thread bool is_spared __attribute__((tls_model("initial-exec")));
static __thread bool holds_flock __attribute__((tls_model("initial-exec")));

static int find_sqlite(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (int i = 0; strstr(object->dlpi_name, "libsqlite3") && i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *part = &object->dlpi_phdr[i];
        if (part->p_type == PT_LOAD && part->p_flags & PF_X) {
            sqlite_start = object->dlpi_addr + part->p_vaddr;
            sqlite_end = sqlite_start + part->p_memsz;
        }
    }
    return 0;
}

__attribute__((constructor)) static void read_plan(void)
{
    dl_iterate_phdr(find_sqlite, NULL);
    const char *path = getenv("FAULT_FILE");
    int fd = path ? open(path, O_RDWR) : -1;
    void *mapping = mmap(NULL, sizeof(*plan), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapping == MAP_FAILED)
        abort();
    close(fd);
    plan = mapping;
}

/* Whether the call is to fail. */
BARE static bool strikes(enum kind kind)
{
    if (!plan || !(plan->kinds & kind))
        return false;
    int64_t call = __atomic_add_fetch(&plan->calls, 1, __ATOMIC_RELAXED);
    if (plan->action == KEEP_FAILING ? call < plan->nth : call != plan->nth)
        return false;
    plan->strikes++;
    if (plan->action == KILL || plan->action == STOP)
        raise(plan->action == KILL ? SIGKILL : SIGSTOP);
    while (plan->action == HANG && plan->kinds)
        usleep(1000);
    if (plan->action < FAIL_ONCE)
        return false;
    errno = kind >= MEMORY ? ENOMEM : ENOSPC;
    return true;
}

BARE static bool lacks_memory(const void *caller)
{
    uintptr_t address = (uintptr_t)caller;
    return !is_spared &&
           strikes(address >= sqlite_start && address < sqlite_end ? SQLITE_MEMORY : MEMORY);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved. */

/* Only a sanitizer calls it, for each new thread, and aborts if it fails. */
BARE int pthread_getattr_np(pthread_t thread, pthread_attr_t *attributes)
{
    is_spared = true;
    int rc = NEXT(pthread_getattr_np)(thread, attributes);
    is_spared = false;
    return rc;
}

BARE void *malloc(size_t size)
{
    return lacks_memory(__builtin_return_address(0)) ? NULL : NEXT(malloc)(size);
}

BARE void *calloc(size_t count, size_t size)
{
    return lacks_memory(__builtin_return_address(0)) ? NULL : NEXT(calloc)(count, size);
}

BARE void *realloc(void *block, size_t size)
{
    return lacks_memory(__builtin_return_address(0)) ? NULL : NEXT(realloc)(block, size);
}

#define MODE_AFTER(flags)                                                                          \
    ({                                                                                             \
        va_list rest;                                                                              \
        va_start(rest, flags);                                                                     \
        mode_t mode = (flags)&O_CREAT ? va_arg(rest, mode_t) : 0;                                  \
        va_end(rest);                                                                              \
        mode;                                                                                      \
    })

BARE int open64(const char *path, int flags, ...)
{
    return strikes(FILES) ? -1 : NEXT(open64)(path, flags, MODE_AFTER(flags));
}

BARE int openat(int folder, const char *path, int flags, ...)
{
    int fd = strikes(FILES) ? -1 : NEXT(openat)(folder, path, flags, MODE_AFTER(flags));
    struct flock lock = {.l_type = F_RDLCK};
    if (fd >= 0 && strstr(path, ".segment") && (flags & O_ACCMODE) == O_RDONLY &&
        fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_UNLCK)
        strikes(OPENED);
    return fd;
}

BARE int unlink(const char *path)
{
    return strikes(FILES) ? -1 : NEXT(unlink)(path);
}

BARE int unlinkat(int folder, const char *path, int flags)
{
    return strikes(FILES) ? -1 : NEXT(unlinkat)(folder, path, flags);
}

BARE int flock(int fd, int operation)
{
    int rc = strikes(FILES) ? -1 : NEXT(flock)(fd, operation);
    holds_flock = rc == 0 && operation & LOCK_EX;
    return rc;
}

BARE int posix_fallocate(int fd, off_t from, off_t size)
{
    int rc = strikes(WRITE) ? ENOSPC : NEXT(posix_fallocate)(fd, from, size);
    return strikes(FILES) ? ENOSPC : rc;
}

BARE ssize_t pwrite64(int fd, const void *data, size_t size, off64_t at)
{
    if (plan)
        ++*(holds_flock ? &plan->locked_writes : &plan->unlocked_writes);
    return strikes(WRITE) ? -1 : NEXT(pwrite64)(fd, data, size, at);
}

BARE int ftruncate64(int fd, off64_t size)
{
    return strikes(WRITE) ? -1 : NEXT(ftruncate64)(fd, size);
}

BARE int fdatasync(int fd)
{
    return strikes(WRITE) ? -1 : NEXT(fdatasync)(fd);
}

BARE int statfs(const char *path, struct statfs *out)
{
    int rc = NEXT(statfs)(path, out);
    if (rc == 0 && plan && plan->filesystem_type)
        out->f_type = plan->filesystem_type;
    return rc;
}

BARE int clock_gettime(clockid_t clock, struct timespec *now)
{
    int rc = NEXT(clock_gettime)(clock, now);
    if (rc == 0 && plan && clock == CLOCK_REALTIME) {
        int64_t ns = now->tv_sec * 1000000000 + now->tv_nsec + plan->clock_step_ns;
        now->tv_sec = ns / 1000000000;
        now->tv_nsec = ns % 1000000000;
    }
    return rc;
}

/* A failure at COMMITTED is a commit that went through, and is reported as failed. */
BARE int sqlite3_step(sqlite3_stmt *statement)
{
    const char *sql = NEXT(sqlite3_sql)(statement);
    bool commits = sql && strcmp(sql, "COMMIT") == 0;
    if (commits && strikes(COMMIT))
        return SQLITE_IOERR;
    int rc = NEXT(sqlite3_step)(statement);
    return commits && strikes(COMMITTED) ? SQLITE_IOERR : rc;
}

BARE int sqlite3_wal_checkpoint_v2(sqlite3 *db, const char *name, int mode, int *size, int *done)
{
    return strikes(CHECKPOINT) ? SQLITE_IOERR
                               : NEXT(sqlite3_wal_checkpoint_v2)(db, name, mode, size, done);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
