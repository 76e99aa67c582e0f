#include "store/read/profile.h"

#include "store/file/samples.h"

struct hst_profile_index {
    struct hst_map sums, threads;
    struct hst_arena arena;
    struct hst_buffer thread_key;
    hst_hit_list hits;
    size_t store_index; /* Whose stacks the reader has. */
    struct hst_stack_reader reader;
};

static const struct hst_profile_thread *
thread_of(struct hst_profile_index *index, const struct hst_profile_source *source, int64_t tid)
{
    struct hst_buffer *key = &index->thread_key;
    hst_buffer_clear(key);
    hst_buffer_add(key, &tid, sizeof(tid));
    sqlite3_stmt *row =
        hst_query(source->store, "SELECT name FROM thread_names WHERE run = ? AND tid = ?",
                  sql_int(source->run_key), sql_int(tid));
    while (hst_next(source->store, row))
        hst_buffer_add_text(key, hst_column_text(row, 0));
    if (key->failed)
        return NULL;
    struct hst_profile_thread *thread = hst_map_get(&index->threads, key->data, key->size);
    if (thread)
        return thread;
    thread = hst_arena_copy(&index->arena, key->data, key->size);
    return thread && hst_map_put(&index->threads, thread, key->size, thread) ? thread : NULL;
}

static bool add_to_sum(struct hst_profile *profile, const struct hst_profile_sum *part)
{
    struct hst_profile_index *index = profile->index;
    struct hst_profile_sum *sum = hst_map_intern(
        &index->sums, &index->arena, part, offsetof(struct hst_profile_sum, weight), sizeof(*part));
    if (!sum || index->sums.count > profile->sums.count)
        return sum && hst_array_push(&profile->sums, sum);
    sum->weight += part->weight;
    return true;
}

static bool add_row(struct hst_profile *profile, struct hst_store *store, sqlite3_stmt *row,
                    struct hst_profile_sum part)
{
    struct hst_profile_index *index = profile->index;
    part.call = hst_read_stack(store, &index->reader, &profile->tree, sqlite3_column_int64(row, 2));
    part.weight = sqlite3_column_int64(row, 4);
    if (part.weight < 0)
        hst_store_fail_damaged(store, "a row of samples");
    if (!part.call)
        return true; /* The store has the failure. */
    profile->samples += sqlite3_column_int64(row, 3);
    if (!profile->by_address && part.call->function->name[0])
        return add_to_sum(profile, &part);

    index->hits.count = 0;
    hst_read_hits(store, row, &index->hits);
    hst_array_each (hit, &index->hits) {
        part.address = hit->address;
        part.weight = hit->weight;
        if (!add_to_sum(profile, &part))
            return false;
    }
    return true;
}

void hst_profile_add(struct hst_profile *profile, const struct hst_profile_source *source,
                     const struct hst_cell *cell)
{
    struct hst_store *store = source->store;
    if (!profile->index && !(profile->index = calloc(1, sizeof(*profile->index)))) {
        hst_store_fail_memory(store);
        return;
    }
    struct hst_profile_index *index = profile->index;
    if (index->store_index != source->store_index)
        hst_stack_reader_free(&index->reader);
    index->store_index = source->store_index;

    struct hst_profile_sum part = {.cell = cell};
    sqlite3_stmt *row =
        hst_query(store, HST_SELECT_SAMPLES " WHERE tier = ? AND slice = ? AND series = ?",
                  sql_int(source->tier), sql_int(source->slice), sql_int(source->series));
    while (hst_next(store, row)) {
        int64_t tid = sqlite3_column_int64(row, 1);
        if (profile->by_thread && (!part.thread || part.thread->tid != tid))
            part.thread = thread_of(index, source, tid);
        if ((profile->by_thread && !part.thread) || !add_row(profile, store, row, part))
            hst_store_fail_memory(store);
    }
}

void hst_profile_end_scan(struct hst_profile *profile)
{
    if (profile && profile->index)
        hst_stack_reader_free(&profile->index->reader);
}

void hst_profile_free(struct hst_profile *profile)
{
    struct hst_profile_index *index = profile->index;
    if (index) {
        hst_map_free(&index->sums);
        hst_map_free(&index->threads);
        hst_arena_free(&index->arena);
        hst_buffer_free(&index->thread_key);
        hst_array_free(&index->hits);
        hst_stack_reader_free(&index->reader);
        free(index);
    }
    hst_tree_free(&profile->tree);
    hst_array_free(&profile->sums);
    *profile = (struct hst_profile){0};
}
