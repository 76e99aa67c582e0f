/*
 * (1) A frame is named when it is first seen, while its file is likeliest to exist.
 * (2) Once the period has used its memory, known stacks still add up and new ones are refused.
 * (3) A caller's frame has its return address minus one. That lies within the call, even if the
 *     call is the last instruction of its function.
 */
#include "recorder/sources/pmu/stacks.h"

#include "recorder/sources/pmu/host.h"
#include "store/base/numbers.h"
#include "store/base/text.h"

#include <stdio.h>

enum {
    PERIOD_BYTES_MAX = 16 * HST_MIB,
    ENTRY_BYTES = 128, /* About what the maps and arrays spend on one entry. */
    KEY_HEAD = 2,      /* A stack's key is its series, its thread, then its frames. */
};

struct place {
    uint64_t module; /* Its address in our memory, or one of the next three. */
    uint64_t offset; /* For generated code, a hash of its name. */
};

enum { NO_MODULE, KERNEL_MODULE, GENERATED_MODULE };

struct placed_frame {
    struct place place;
    uint32_t index;
};

struct hst_stack_sum {
    int64_t samples, weight;
    size_t depth;
    uint32_t key[]; /* Its frames are innermost first. */
};

struct hst_sampled_thread {
    pid_t pid, tid;
    struct hst_thread_name name;
};

/* One sample on its way in. */
struct walk {
    struct hst_stacks *stacks;
    struct hst_spaces *spaces;
    const struct hst_space *space;
    uint64_t time_ns;
    size_t depth;
    uint32_t key[KEY_HEAD + HST_STACK_MAX];
};

static int allocate_entry(struct hst_stacks *stacks, size_t size, void **out)
{
    if (stacks->bytes + size + ENTRY_BYTES > PERIOD_BYTES_MAX)
        return HST_STACKS_FULL;
    *out = hst_arena_alloc(&stacks->arena, size);
    if (!*out)
        return HST_ENOMEM;
    stacks->bytes += size + ENTRY_BYTES;
    return 0;
}

/* An address in a stack, and what is known of it without reading any symbols. */
struct sighting {
    uint64_t address;
    struct place place;
    const struct hst_mapping *mapping;
    const char *generated_name;
};

static struct sighting locate(const struct walk *walk, uint64_t address, bool in_kernel)
{
    struct sighting seen = {address, .place = {in_kernel ? KERNEL_MODULE : NO_MODULE, address}};
    if (in_kernel)
        return seen;
    const struct hst_mapping *mapping = seen.mapping = hst_space_find(walk->space, address);
    if (!mapping || !hst_module_is_code_file(mapping->module))
        seen.generated_name =
            hst_spaces_find_generated(walk->spaces, walk->space, address, walk->time_ns);
    if (seen.generated_name)
        seen.place = (struct place){GENERATED_MODULE,
                                    hst_hash(seen.generated_name, strlen(seen.generated_name))};
    else if (mapping)
        seen.place =
            (struct place){(uintptr_t)mapping->module, address - mapping->start + mapping->offset};
    return seen;
}

static struct hst_frame describe(const struct walk *walk, const struct sighting *seen)
{
    struct hst_arena *arena = &walk->stacks->arena;
    struct hst_frame frame = {"", "", "", seen->address};
    if (seen->generated_name)
        frame =
            (struct hst_frame){hst_arena_text(arena, seen->generated_name) ?: "", "[jit]", "", 0};
    else if (seen->place.module == KERNEL_MODULE)
        frame = hst_kernel_describe(&walk->spaces->kernel, seen->address, arena);
    else if (seen->mapping)
        return hst_modules_describe(&walk->spaces->modules, walk->space->pid, seen->mapping,
                                    seen->address);
    walk->stacks->bytes += strlen(frame.function);
    return frame;
}

static int add_frame(struct walk *walk, uint64_t address, bool in_kernel)
{
    struct hst_stacks *stacks = walk->stacks;
    struct sighting seen = locate(walk, address, in_kernel);
    struct placed_frame *placed =
        hst_map_get(&stacks->frames_by_place, &seen.place, sizeof(seen.place));
    if (!placed) {
        void *entry;
        int rc = allocate_entry(stacks, sizeof(*placed), &entry);
        if (rc != 0)
            return rc;
        placed = entry;
        *placed = (struct placed_frame){seen.place, (uint32_t)stacks->frames.count};
        if (!hst_array_reserve(&stacks->frames, stacks->frames.count + 1) ||
            !hst_map_put(&stacks->frames_by_place, &placed->place, sizeof(seen.place), placed))
            return HST_ENOMEM;
        stacks->frames.items[stacks->frames.count++] = describe(walk, &seen);
    }
    walk->key[KEY_HEAD + walk->depth++] = placed->index;
    return 0;
}

static int walk_chain(struct walk *walk, const struct hst_sample_record *sample)
{
    bool in_kernel = false;
    bool is_return = false; /* Each part starts with the instruction that was interrupted. */
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < sample->chain_length && walk->depth < HST_STACK_MAX; i++) {
        uint64_t entry = sample->chain[i];
        if (entry >= (uint64_t)PERF_CONTEXT_MAX) {
            in_kernel = entry != (uint64_t)PERF_CONTEXT_USER;
            is_return = false;
        } else if (entry) {
            rc = add_frame(walk, entry - is_return, in_kernel);
            is_return = true;
        }
    }
    if (rc == 0 && walk->depth == 0) {
        int mode = sample->header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
        rc = add_frame(walk, sample->ip, mode != PERF_RECORD_MISC_USER);
    }
    return rc;
}

/* Leaves the name as it is if the thread has gone. */
static void read_thread_name(const struct hst_sampled_thread *thread, struct hst_thread_name *name)
{
    char path[HST_PROC_PATH_SIZE];
    char text[64];
    snprintf(path, sizeof(path), "/proc/%d/task/%d/comm", thread->pid, thread->tid);
    if (hst_read_small_file(path, text, sizeof(text)))
        hst_utf8_copy(name->name, sizeof(name->name), hst_trim(text));
}

static int add_thread(struct hst_stacks *stacks, const struct hst_space *space, pid_t tid)
{
    if (hst_map_get(&stacks->threads_by_tid, &tid, sizeof(tid)))
        return 0;
    void *entry;
    int rc = allocate_entry(stacks, sizeof(struct hst_sampled_thread), &entry);
    if (rc != 0)
        return rc;
    struct hst_sampled_thread *thread = entry;
    *thread = (struct hst_sampled_thread){.pid = space->pid, .tid = tid, .name.tid = tid};
    memcpy(thread->name.name, space->name, sizeof(space->name)); /* If it has gone already. */
    if (!hst_array_reserve(&stacks->threads, stacks->threads.count + 1) ||
        !hst_map_put(&stacks->threads_by_tid, &thread->tid, sizeof(tid), thread))
        return HST_ENOMEM;
    stacks->threads.items[stacks->threads.count++] = thread;
    read_thread_name(thread, &thread->name); /* It may not last until the period ends. */
    return 0;
}

static int add_to_sum(struct hst_stacks *stacks, const struct walk *walk, uint64_t weight)
{
    size_t key_size = (KEY_HEAD + walk->depth) * sizeof(walk->key[0]);
    struct hst_stack_sum *sum = hst_map_get(&stacks->sums_by_stack, walk->key, key_size);
    if (!sum) {
        void *entry;
        int rc = allocate_entry(stacks, sizeof(*sum) + key_size, &entry);
        if (rc != 0)
            return rc;
        sum = entry;
        sum->depth = walk->depth;
        memcpy(sum->key, walk->key, key_size);
        if (!hst_array_reserve(&stacks->sums, stacks->sums.count + 1) ||
            !hst_map_put(&stacks->sums_by_stack, sum->key, key_size, sum))
            return HST_ENOMEM;
        stacks->sums.items[stacks->sums.count++] = sum;
    }
    sum->samples++;
    sum->weight = hst_saturate((hst_int128)sum->weight + weight);
    return 0;
}

int hst_stacks_add(struct hst_stacks *stacks, struct hst_spaces *spaces, uint32_t series,
                   const struct hst_sample_record *sample)
{
    struct walk walk = {
        .stacks = stacks, .spaces = spaces, .time_ns = sample->time, .key = {series, sample->tid}};
    int rc = hst_spaces_get(spaces, (pid_t)sample->pid, &walk.space);
    if (rc == 0)
        rc = add_thread(stacks, walk.space, (pid_t)sample->tid);
    if (rc == 0)
        rc = walk_chain(&walk, sample);
    return rc == 0 ? add_to_sum(stacks, &walk, sample->period) : rc;
}

/* Replaces a text by its copy in the snapshot. Many frames share each. */
static bool copy_once(struct hst_map *copies, struct hst_arena *arena, const char **text)
{
    size_t size = strlen(*text);
    char *copy = hst_map_get(copies, *text, size);
    if (!copy) {
        copy = hst_arena_copy(arena, *text, size);
        if (!copy || !hst_map_put(copies, copy, size, copy))
            return false;
    }
    *text = copy;
    return true;
}

static bool add_frame_rows(const struct hst_stacks *stacks, struct hst_snapshot *snapshot)
{
    struct hst_map copies = {0};
    bool room = true;
    for (size_t i = 0; room && i < stacks->frames.count; i++) {
        struct hst_frame frame = stacks->frames.items[i];
        room = copy_once(&copies, &snapshot->arena, &frame.function) &&
               copy_once(&copies, &snapshot->arena, &frame.module) &&
               copy_once(&copies, &snapshot->arena, &frame.build_id) &&
               hst_array_push(&snapshot->frames, frame);
    }
    hst_map_free(&copies);
    return room;
}

static bool add_sample_row(const struct hst_stack_sum *sum, uint32_t first_frame,
                           struct hst_snapshot *snapshot)
{
    uint32_t *stack = hst_arena_alloc(&snapshot->arena, sum->depth * sizeof(*stack));
    if (!stack)
        return false;
    for (size_t i = 0; i < sum->depth; i++)
        stack[sum->depth - 1 - i] = first_frame + sum->key[KEY_HEAD + i];
    struct hst_sample_row row = {
        .series = sum->key[0],
        .tid = sum->key[1],
        .stack = stack,
        .depth = sum->depth,
        .samples = sum->samples,
        .weight = sum->weight,
    };
    return hst_array_push(&snapshot->samples, row);
}

/* Another source may have named the thread already, among the first `earlier`. */
static bool add_thread_row(const struct hst_sampled_thread *thread, size_t earlier,
                           struct hst_snapshot *snapshot)
{
    for (size_t i = 0; i < earlier; i++)
        if (snapshot->threads.items[i].tid == thread->tid)
            return true;
    struct hst_thread_name name = thread->name;
    read_thread_name(thread, &name);
    return !name.name[0] || hst_array_push(&snapshot->threads, name);
}

int hst_stacks_add_rows(const struct hst_stacks *stacks, struct hst_snapshot *snapshot)
{
    uint32_t first_frame = (uint32_t)snapshot->frames.count;
    size_t earlier_threads = snapshot->threads.count;
    bool room = add_frame_rows(stacks, snapshot);
    hst_array_each (sum, &stacks->sums)
        room = room && add_sample_row(*sum, first_frame, snapshot);
    hst_array_each (thread, &stacks->threads)
        room = room && add_thread_row(*thread, earlier_threads, snapshot);
    return room ? 0 : HST_ENOMEM;
}

void hst_stacks_free(struct hst_stacks *stacks)
{
    hst_array_free(&stacks->frames);
    hst_array_free(&stacks->sums);
    hst_array_free(&stacks->threads);
    hst_map_free(&stacks->frames_by_place);
    hst_map_free(&stacks->sums_by_stack);
    hst_map_free(&stacks->threads_by_tid);
    hst_arena_free(&stacks->arena);
    stacks->bytes = 0;
}
