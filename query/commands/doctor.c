/* Each check tries what the recorder would do, through the recorder's own code where it can. */
#include "query/stores/store_paths.h"
#include "recorder/live/clock.h"
#include "recorder/live/live_dir.h"
#include "recorder/sources/pmu/pmu.h"
#include "store/base/text.h"
#include "store/file/paths.h"

#include <libgen.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

enum verdict { FINE, LIMITED, BROKEN };

#define LIVE_ROOM_BYTES (48 * HST_MIB)
#define STORE_ROOM_BYTES (256 * HST_MIB)

static const struct hst_column columns[] = {
    {"check", .help = "what was tried"},
    {"status", .help = "ok, warning, or problem if recording as configured would suffer"},
    {"finding", .help = "what was seen", .fit = HST_WRAPS},
    {"remedy", .help = "how to mend it; below a table", .audience = HST_FOR_PROGRAMS},
    {0},
};

#define TEXT(...) hst_arena_printf(&task->arena, __VA_ARGS__)

static void put_check(struct hst_task *task, const char *check, enum verdict verdict,
                      const char *finding, const char *remedy)
{
    static const char *const words[] = {"ok", "warning", "problem"};
    hst_put(&task->result, hst_text(check), hst_text(words[verdict]), hst_text(finding),
            hst_text(remedy));
    if (remedy && (task->format == HST_TABLE || task->format == HST_MARKDOWN))
        hst_note(task, "to mend %s: %s", check, remedy);
    if (verdict == BROKEN)
        task->exit_status = HST_EXIT_FOUND;
}

static void check_clock(struct hst_task *task)
{
    hst_clock_calibrate();
    if (hst_clock_multiplier)
        put_check(
            task, "clock", FINE,
            TEXT("the CPU's counter, at %.0f MHz", 0x1p32 * 1e3 / (double)hst_clock_multiplier),
            NULL);
    else
        put_check(task, "clock", LIMITED,
                  "the kernel does not trust the CPU's counter, so spans cost more",
                  "see `dmesg | grep -i clocksource`; give a virtual machine an invariant TSC");
}

static int64_t free_bytes(const struct statfs *filesystem)
{
    return hst_saturate((hst_int128)filesystem->f_bavail * filesystem->f_bsize);
}

static void check_live_folder(struct hst_task *task)
{
    static const char check[] = "live folder";
    static const char use_tmpfs[] = "set HINDSTAT_LIVE_DIR to a folder of your own on tmpfs";
    struct hst_live_dir dir;
    struct hst_error err;
    struct statfs filesystem = {0};
    if (hst_live_dir_open(task->config.live_dir, geteuid(), true, &dir, &err) < 0) {
        put_check(task, check, BROKEN, TEXT("%s; a kill would lose the last period", err.message),
                  use_tmpfs);
        return;
    }
    fstatfs(dir.fd, &filesystem);
    hst_live_dir_close(&dir);
    struct hst_short_text room = hst_format_size((double)free_bytes(&filesystem));
    if (access(dir.path, W_OK) < 0)
        put_check(task, check, BROKEN, TEXT("%s cannot be written", dir.path), use_tmpfs);
    else if (free_bytes(&filesystem) < LIVE_ROOM_BYTES)
        put_check(
            task, check, free_bytes(&filesystem) < 2 * HST_MIB ? BROKEN : LIMITED,
            TEXT("%s has only %s free", dir.path, room.text),
            "make room, or enlarge it (docker run --shm-size; in a pod, an emptyDir in Memory)");
    else if (filesystem.f_type != TMPFS_MAGIC)
        put_check(task, check, LIMITED,
                  TEXT("%s is not on tmpfs, so a recording call may wait for the disk", dir.path),
                  use_tmpfs);
    else
        put_check(task, check, FINE, TEXT("%s, on tmpfs, has %s free", dir.path, room.text), NULL);
}

/* Without creating the store. */
static int try_store(struct hst_config *config, struct hst_error *err)
{
    struct hst_store *store = NULL;
    int rc = hst_config_resolve_store(config, err);
    if (rc == 0)
        rc = hst_check_writable_place(config->db, err);
    if (rc == 0 && access(config->db, F_OK) == 0)
        rc = hst_store_open_reader(config->db, &store, err);
    hst_store_close(store);
    return rc;
}

static void check_store(struct hst_task *task)
{
    static const char check[] = "filesystem";
    const char *path = task->config.db;
    struct hst_error err;
    if (try_store(&task->config, &err) < 0) {
        put_check(
            task, check, BROKEN, err.message,
            "set HINDSTAT_DB to a store, or a new file, in a local folder that you may write");
        return;
    }
    struct statfs filesystem = {0};
    statfs(dirname(TEXT("%s", path)), &filesystem);
    int64_t room = free_bytes(&filesystem);
    const char *finding =
        TEXT("%s can be written, with %s free%s", path, hst_format_size((double)room).text,
             filesystem.f_type == TMPFS_MAGIC ? ", but not past a reboot" : "");
    if (room < STORE_ROOM_BYTES || filesystem.f_type == TMPFS_MAGIC)
        put_check(task, check, room < HST_MIB ? BROKEN : LIMITED, finding,
                  "set HINDSTAT_DB to a path on a local disk that has room");
    else
        put_check(task, check, FINE, finding, NULL);
}

static uint32_t next_number(void)
{
    static uint32_t last;
    return ++last;
}

/* An event's detail is its reason, and after a semicolon its remedy. */
static void put_event(struct hst_task *task, const struct hst_series *event, bool is_configured)
{
    const char *check =
        TEXT("%s %s", event->type == HST_PMU_SAMPLE ? "sampling" : "counting", event->name);
    const char *detail = event->detail ?: "it opens";
    const char *remedy = strstr(detail, "; ");
    bool opens = strcmp(event->status, "ok") == 0;
    put_check(
        task, check ?: "",
        opens           ? FINE
        : is_configured ? BROKEN
                        : LIMITED,
        TEXT("%.*s", (int)(remedy && !opens ? (size_t)(remedy - detail) : strlen(detail)), detail),
        remedy && !opens ? remedy + 2 : NULL);
}

static int check_perf(struct hst_task *task)
{
    const struct hst_config *config = &task->config;
    char level[32];
    if (hst_read_small_file("/proc/sys/kernel/perf_event_paranoid", level, sizeof(level))) {
        bool is_closed = strtol(level, NULL, 10) > 2 && geteuid() != 0;
        put_check(task, "perf permissions", is_closed ? LIMITED : FINE,
                  TEXT("kernel.perf_event_paranoid is %s", hst_trim(level)),
                  is_closed ? "sysctl kernel.perf_event_paranoid=2" : NULL);
    }
    struct hst_pmu_options options = {
        .events = config->pmu_events[0] ? config->pmu_events : "task-clock,cycles",
        .sample = config->pmu_sample[0] ? config->pmu_sample : "cpu-clock@99",
        .next_series_number = next_number,
    };
    struct hst_pmu *pmu;
    int rc = hst_pmu_open(&options, &pmu, &task->err);
    if (rc < 0)
        return rc;
    struct hst_snapshot declared = {0};
    rc = hst_pmu_declare(pmu, &declared) < 0 ? hst_fail_memory(&task->err) : 0;
    hst_array_each (event, &declared.series)
        put_event(task, event,
                  event->type == HST_PMU_SAMPLE ? config->pmu_sample[0] : config->pmu_events[0]);
    hst_snapshot_free(&declared);
    hst_pmu_close(pmu);
    return rc;
}

static int run(struct hst_task *task)
{
    hst_result_add_columns(&task->result, columns);
    if (hst_load_settings(task, NULL) < 0) {
        put_check(task, "settings", BROKEN, task->err.message,
                  "correct it, and run this again for the other checks");
        return 0;
    }
    if (task->config.enabled)
        put_check(task, "settings", FINE, "all are understood", NULL);
    else
        put_check(task, "settings", LIMITED, "the recorder is switched off",
                  "set HINDSTAT_ENABLED=true");
    check_clock(task);
    check_live_folder(task);
    check_store(task);
    return check_perf(task);
}

const struct hst_command hst_command_doctor = {
    .name = "doctor",
    .summary = "What this machine allows, and how to mend the rest",
    .description =
        "Tries the clock, the live folder, the store's filesystem and perf, with the\n"
        "settings in force. Run it as the user, and in the container, that will record.\n"
        "It exits with 1 if it finds a problem.",
    .examples = "doctor -d /var/lib/app/hindstat.db\n",
    .takes = HST_TABULATES,
    .columns = columns,
    .run = run,
};
