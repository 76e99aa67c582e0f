/*
 * Who may use the files that we make.
 *
 * (1) A new file follows the umask, but is never writable by all.
 * (2) A store's side files are as open as the store itself, whoever made them under any umask.
 * (3) A file that replaces another is no more open than that was.
 */
#pragma once

#include <sys/types.h>

enum { HST_FILE_MODE = 0664, HST_FOLDER_MODE = 0775 };

/* For a file that cannot have its model's group: its own gets no more than everybody. */
mode_t hst_mode_for_another_group(mode_t mode);
/* Makes an empty store if there is no file. Left to SQLite, no umask would let a group write it. */
void hst_store_create_file(const char *path, mode_t mode);
/* Gives a side file of ours the store's mode and group, and if we are root, its owner. */
void hst_store_match_side_file(const char *store_path, const char *side_path);
/* The same for those that stay: -wal, -shm and -lock. */
void hst_store_match_side_files(const char *store_path);
/* Gives `fd` the permissions of the file that it will replace, within `most`. */
void hst_take_over_permissions(int fd, const char *replaced, mode_t most);
