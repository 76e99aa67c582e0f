/* How a run ended. Only what was observed is kept; nothing is guessed. */
#include "recorder/recovery/recovery.h"

#include "recorder/base/proc.h"
#include "recorder/sources/cgroup.h"
#include "store/base/system.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { KERNEL_FLAG_EXITING = 4 };

static bool is_this_boot(const struct hst_process_identity *owner,
                         const struct hst_process_identity *seen)
{
    return seen->boot_id[0] && strncmp(owner->boot_id, seen->boot_id, sizeof(seen->boot_id)) == 0;
}

/* Whether the owner's pid still means the owner, if only as a zombie. */
static bool read_owner(const struct hst_process_identity *owner, struct hst_proc_stat *status)
{
    struct hst_process_identity seen;
    hst_process_identify((pid_t)owner->pid, &seen);
    return is_this_boot(owner, &seen) && owner->pid_namespace == seen.pid_namespace &&
           owner->start_ticks && owner->start_ticks == seen.start_ticks &&
           hst_proc_read_stat((pid_t)owner->pid, status);
}

bool hst_owner_still_maps(const struct hst_found_segment *segment)
{
    const struct hst_process_identity *owner = &segment->view.header->facts.owner;
    struct hst_proc_stat status;
    char path[48];
    snprintf(path, sizeof(path), "/proc/%d/maps", (int)owner->pid);
    FILE *maps =
        !segment->view.header->was_stopped && read_owner(owner, &status) ? fopen(path, "re") : NULL;
    if (!maps)
        return false;
    bool found = false;
    for (char line[PATH_MAX + 128]; !found && fgets(line, sizeof(line), maps);)
        found = strstr(line, " rw-s ") && strstr(line, segment->name);
    fclose(maps);
    return found;
}

static struct hst_optional seen(uint64_t word)
{
    return (struct hst_optional){.value = (int64_t)(word - 1), .present = word != 0};
}

static struct hst_optional oom_kills_since(const struct hst_segment_header *header)
{
    struct hst_process_identity self;
    hst_process_identify(0, &self);
    struct hst_optional before = seen(header->last_seen.oom_kills);
    struct hst_optional now = hst_cgroup_oom_kills(header->facts.oom_file);
    /* No rise proves nothing: a container that has restarted has a new cgroup at the same path. */
    bool rose = is_this_boot(&header->facts.owner, &self) && before.present && now.present &&
                before.value >= 0 && now.value > before.value;
    return rose ? hst_present(now.value - before.value) : (struct hst_optional){0};
}

void hst_describe_ending(const struct hst_segment_header *header, struct hst_run *run)
{
    struct hst_ending *ending = &run->ending;
    struct hst_optional wait_status = seen(HST_GET(header->wait_status));
    bool left_on_purpose = HST_GET(header->was_stopped);
    struct hst_proc_stat owner;
    if (!wait_status.present && !left_on_purpose && !header->facts.from_outside &&
        read_owner(&header->facts.owner, &owner)) {
        if (!(owner.fields[HST_STAT_FLAGS] & KERNEL_FLAG_EXITING))
            left_on_purpose = true; /* It lives on as another program, after exec. */
        else if (owner.fields[HST_STAT_WAIT_STATUS]) /* 0 also means that we may not know. */
            wait_status = hst_present(owner.fields[HST_STAT_WAIT_STATUS]);
    }
    if (wait_status.present)
        hst_ending_set_wait_status(ending, (int)wait_status.value);
    bool has_exited = ending->exit_status.present || (left_on_purpose && !ending->signal.present);
    run->state = has_exited ? HST_EXITED : HST_DIED;

    ending->rss_bytes = seen(header->last_seen.rss_bytes);
    ending->cgroup_bytes = seen(header->last_seen.cgroup_bytes);
    ending->cgroup_limit_bytes = seen(header->last_seen.cgroup_limit_bytes);
    if (!has_exited)
        ending->oom_kills = oom_kills_since(header);
}

struct child_note {
    struct hst_process_identity child;
    uint32_t word;
    struct hst_error *err;
};

static int note_if_child(struct hst_found_segment *segment, void *context)
{
    const struct child_note *note = context;
    const struct hst_segment_header *header = segment->view.header;
    if (!segment->is_sound || segment->is_alive || header->wait_status ||
        header->facts.from_outside)
        return 0;
    const struct hst_process_identity *owner = &header->facts.owner;
    if (owner->pid != note->child.pid || owner->pid_namespace != note->child.pid_namespace ||
        !is_this_boot(owner, &note->child))
        return 0;
    /* Through a mapping, since a write would raise SIGXFSZ under a small limit of file size. */
    int fd =
        hst_off_streams(openat(segment->dir->fd, segment->name, O_RDWR | O_NOFOLLOW | O_CLOEXEC));
    if (fd < 0)
        return 0; /* It has just been recovered. */
    struct hst_segment_header *writable =
        mmap(NULL, sizeof(*header), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    int rc = writable == MAP_FAILED ? hst_fail_errno(note->err, "cannot map %s", segment->name) : 0;
    if (rc == 0) {
        HST_SET(writable->wait_status, note->word);
        munmap(writable, sizeof(*header));
    }
    close(fd);
    return rc;
}

int hst_note_child_ended(const char *live_dir, pid_t child, int wait_status, struct hst_error *err)
{
    struct hst_live_dir dir;
    if ((!WIFEXITED(wait_status) && !WIFSIGNALED(wait_status)) ||
        hst_live_dir_open(live_dir, geteuid(), false, &dir, err) < 0)
        return 0;
    struct child_note note = {.word = (uint32_t)wait_status + 1, .err = err};
    hst_process_identify(child, &note.child);
    int rc = hst_live_dir_each(&dir, note_if_child, &note);
    hst_live_dir_close(&dir);
    return rc;
}
