/*
 * One SQLite file, shared by the processes of a node.
 *
 * (1) Set-up, migration, every write and every checkpoint happen under one lock on a side file.
 *     SQLite up to 3.51.2 can corrupt a database whose checkpoint races another's commit.
 * (2) The file is opened by SQLite alone: closing any other descriptor of it would drop the locks
 *     that this process holds.
 * (3) A file that is foreign or too new is refused before anything is written.
 * (4) Every wait is bounded, and ends in HST_EBUSY.
 */
#pragma once

#include "store/base/error.h"
#include "store/model/snapshot.h"

struct hst_store;

/* Tells a file from a copy of it, and from a later file that got the same inode number. */
struct hst_file_identity {
    uint64_t inode; /* 0 if there is no such file. */
    int64_t birth_ns;
};

struct hst_store_identity {
    char id[HST_ID_LENGTH + 1];
    struct hst_file_identity file;
};

struct hst_writer_options {
    bool create;
    int64_t max_bytes; /* For a store that this writer creates. 0 for the default. */
    bool is_private;   /* No other process will open it, and it need not survive a loss of power. */
};

/* What a store has of one run. All zeros if nothing. */
struct hst_progress {
    int64_t period, sequence;
    bool ended;
};

struct hst_file_identity hst_file_identity(const char *path);
struct hst_file_identity hst_store_folder_identity(const char *store_path);
bool hst_same_file(struct hst_file_identity a, struct hst_file_identity b);
/* The absolute path with no links in it. The folder must exist; the file need not. */
int hst_store_resolve_path(const char *path, char **out, struct hst_error *err);

/* Sees one unchanging state of the store until it is closed. */
int hst_store_open_reader(const char *path, struct hst_store **out, struct hst_error *err);
/* Takes no lock. A new store is set up by the first hst_store_begin. */
int hst_store_open_writer(const char *path, const struct hst_writer_options *options,
                          struct hst_store **out, struct hst_error *err);
void hst_store_close(struct hst_store *store);
/* For a child that was forked while the store was in use. It must not call SQLite at all. */
void hst_store_forget_in_child(struct hst_store *store);

const char *hst_store_path(const struct hst_store *store);
/* Known to a reader, and to a writer after hst_store_begin. */
const struct hst_store_identity *hst_store_identity(const struct hst_store *store);
/* Whether a writer has opened a file with no WAL, as an export is. Its first write ends that. */
bool hst_store_was_sealed(const struct hst_store *store);

/* Takes the lock and starts a transaction, on the file that is at the path now. */
int hst_store_begin(struct hst_store *store, int64_t wait_ns, struct hst_error *err);
/* Commits if `rc` is 0, else rolls back. Drops the lock, and returns the first error. */
int hst_store_end(struct hst_store *store, int rc, struct hst_error *err);
/* Makes the next hst_store_end move all of the WAL into the file, unless a reader is in the way. */
void hst_store_want_checkpoint(struct hst_store *store);

int hst_store_progress(struct hst_store *store, const char *run_id, struct hst_progress *out,
                       struct hst_error *err);
/*
 * Stores a snapshot, inside a transaction. One that is already stored, or whose run has ended,
 * adds nothing. HST_ESTATE if earlier ones are missing and it is not self-contained.
 */
int hst_store_add(struct hst_store *store, const struct hst_snapshot *snapshot,
                  struct hst_error *err);
