/* catalog.h: the files on offer. Listed once, before the fork, so all workers number them alike. */
#ifndef EXAMPLE_CATALOG_H
#define EXAMPLE_CATALOG_H

#include <stdbool.h>
#include <stdint.h>

enum { MAX_FILES = 2000, MAX_FILE_BYTES = 64 * 1024 };

struct file {
    char *path;
    uint64_t checksum;
    uint32_t number; /* Its place in the catalog. */
    uint32_t size;
};

struct catalog {
    struct file files[MAX_FILES];
    uint32_t count;
    uint64_t bytes;
};

/* Fills a zeroed catalog with readable files under `dir`. False if there are none. */
bool catalog_list(struct catalog *catalog, char *dir);
void catalog_free(struct catalog *catalog);

/* Here and everywhere, `content` has room for MAX_FILE_BYTES. */
bool file_read(const struct file *file, char *content);
bool file_matches(const struct file *file, const char *content);

#endif
