/*
 * What a file is, by its first bytes. No store may be open in this process, since closing the file
 * would drop SQLite's locks on it.
 */
#pragma once

#include <stdbool.h>

enum hst_file_sort { HST_OTHER_FILE, HST_OTHER_DATABASE, HST_STORE_FILE, HST_LATER_STORE_FILE };

enum hst_file_sort hst_sniff_file(const char *path);
/* Whether it is a store that no writer has opened, as an export is. */
bool hst_is_sealed_store(const char *path);
