#include "store/file/sniff.h"

#include "store/file/schema.h"

#include <endian.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

struct sqlite_header {
    char magic[18];
    uint8_t write_version; /* 2 in WAL mode. */
    char unused[41];
    uint32_t user_version, vacuum_mode, application_id;
};

static bool read_header(const char *path, struct sqlite_header *header)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t size = read(fd, header, sizeof(*header));
    close(fd);
    return size == sizeof(*header) && memcmp(header->magic, "SQLite format 3", 16) == 0;
}

bool hst_is_sealed_store(const char *path)
{
    struct sqlite_header header;
    return read_header(path, &header) && be32toh(header.application_id) == HST_APPLICATION_ID &&
           header.write_version == 1;
}

enum hst_file_sort hst_sniff_file(const char *path)
{
    struct sqlite_header header;
    if (!read_header(path, &header))
        return HST_OTHER_FILE;
    if (be32toh(header.application_id) != HST_APPLICATION_ID)
        return HST_OTHER_DATABASE;
    return be32toh(header.user_version) > hst_schema_latest() ? HST_LATER_STORE_FILE
                                                              : HST_STORE_FILE;
}
