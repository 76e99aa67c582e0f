#include "catalog.h"

#include <fcntl.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_VISITS = 100000 }; /* Ends the search of a huge tree with few usable files. */

/* FNV-1a. */
static uint64_t checksum(const char *content, uint32_t size)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (uint32_t i = 0; i < size; i++)
        hash = (hash ^ (unsigned char)content[i]) * 0x100000001b3;
    return hash;
}

bool file_matches(const struct file *file, const char *content)
{
    return checksum(content, file->size) == file->checksum;
}

bool file_read(const struct file *file, char *content)
{
    int fd = open(file->path, O_RDONLY | O_NONBLOCK);
    if (fd < 0)
        return false;
    ssize_t size = read(fd, content, MAX_FILE_BYTES);
    close(fd);
    return size == (ssize_t)file->size;
}

static void add_file(struct catalog *catalog, const char *path, off_t size)
{
    if (size == 0 || size > MAX_FILE_BYTES)
        return;
    char content[MAX_FILE_BYTES];
    struct file file = {.path = strdup(path), .number = catalog->count, .size = (uint32_t)size};
    if (!file.path || !file_read(&file, content)) {
        free(file.path);
        return;
    }
    file.checksum = checksum(content, file.size);
    catalog->files[catalog->count++] = file;
    catalog->bytes += file.size;
}

bool catalog_list(struct catalog *catalog, char *dir)
{
    FTS *tree = fts_open((char *[]){dir, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    if (!tree)
        return false;
    for (int visits = 0; visits < MAX_VISITS && catalog->count < MAX_FILES; visits++) {
        const FTSENT *entry = fts_read(tree);
        if (!entry)
            break;
        if (entry->fts_info == FTS_F)
            add_file(catalog, entry->fts_path, entry->fts_statp->st_size);
    }
    fts_close(tree);
    return catalog->count > 0;
}

void catalog_free(struct catalog *catalog)
{
    for (uint32_t i = 0; i < catalog->count; i++)
        free(catalog->files[i].path);
}
