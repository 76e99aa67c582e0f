#include "query/formats/import/frame/source.h"

#include "store/base/numbers.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { GZIP_ONLY = 16, MAGIC_BYTES = 2 };

static ssize_t read_some(struct hst_source *source, void *data, size_t size, struct hst_error *err)
{
    ssize_t got = TEMP_FAILURE_RETRY(read(source->fd, data, size));
    if (got < 0)
        return hst_fail_errno(err, "cannot read it");
    source->read += got;
    return got;
}

/* Reads until `wanted` bytes are waiting, or the file ends. */
static int fetch(struct hst_source *source, unsigned wanted, struct hst_error *err)
{
    z_stream *stream = &source->stream;
    while (stream->avail_in < wanted) {
        stream->next_in = memmove(source->packed, stream->next_in, stream->avail_in);
        ssize_t got = read_some(source, source->packed + stream->avail_in,
                                sizeof(source->packed) - stream->avail_in, err);
        if (got <= 0)
            return (int)got;
        stream->avail_in += (unsigned)got;
    }
    return 0;
}

static bool is_at_member(const z_stream *stream)
{
    return stream->avail_in >= MAGIC_BYTES && memcmp(stream->next_in, "\x1f\x8b", MAGIC_BYTES) == 0;
}

int hst_source_open(struct hst_source *source, int fd, struct hst_error *err)
{
    struct stat status;
    *source = (struct hst_source){.fd = fd, .stream.next_in = source->packed};
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        source->size = status.st_size;
    int rc = fetch(source, MAGIC_BYTES, err);
    source->is_gzip = is_at_member(&source->stream);
    if (source->is_gzip && inflateInit2(&source->stream, GZIP_ONLY + MAX_WBITS) != Z_OK)
        return hst_fail_memory(err);
    return rc;
}

static int fail_damaged(const struct hst_source *source, const char *how, struct hst_error *err)
{
    return hst_fail(err, HST_EFORMAT, "its gzip data is damaged near byte %" PRId64 ": %s",
                    source->read - source->stream.avail_in, how);
}

/* Files may be joined with `cat`, or padded with zeros. Returns 1, 0 at the end, or an error. */
static int start_member(struct hst_source *source, struct hst_error *err)
{
    z_stream *stream = &source->stream;
    int rc;
    while ((rc = fetch(source, MAGIC_BYTES, err)) == 0 && stream->avail_in && !*stream->next_in)
        stream->next_in++, stream->avail_in--;
    if (rc < 0 || !stream->avail_in)
        return rc;
    if (stream->avail_in >= MAGIC_BYTES && !is_at_member(stream))
        return fail_damaged(source, "something else follows it", err);
    inflateReset(stream);
    source->is_in_member = true;
    return 1;
}

static ssize_t inflate_some(struct hst_source *source, void *data, size_t size,
                            struct hst_error *err)
{
    z_stream *stream = &source->stream;
    stream->next_out = data;
    stream->avail_out = (unsigned)HST_MIN(size, (size_t)INT32_MAX);
    while (stream->next_out == data) {
        int rc = source->is_in_member ? 1 : start_member(source, err);
        if (rc <= 0 || (rc = fetch(source, 1, err)) < 0)
            return rc;
        rc = inflate(stream, Z_NO_FLUSH);
        source->is_in_member = rc != Z_STREAM_END;
        if ((source->is_cut = rc == Z_BUF_ERROR))
            break;
        if (rc == Z_MEM_ERROR)
            return hst_fail_memory(err);
        if (rc != Z_OK && rc != Z_STREAM_END)
            return fail_damaged(source, stream->msg ?: "it needs a dictionary", err);
    }
    return stream->next_out - (uint8_t *)data;
}

static int inflate_batch(void *context, struct hst_buffer *batch, struct hst_error *err)
{
    ssize_t got = 0;
    uint8_t *room = hst_buffer_room(batch, HST_AHEAD_BYTES);
    while (room && batch->size < HST_AHEAD_BYTES &&
           (got = inflate_some(context, room + batch->size, HST_AHEAD_BYTES - batch->size, err)) >
               0)
        batch->size += (size_t)got;
    return (int)HST_MIN(got, 0);
}

static ssize_t take_inflated(struct hst_source *source, void *data, size_t size,
                             struct hst_error *err)
{
    struct hst_reader *inflated = &source->inflated;
    if (!source->inflating.make)
        source->inflating = (struct hst_ahead){.make = inflate_batch, .context = source};
    int rc = inflated->at < inflated->end ? 1 : hst_ahead_next(&source->inflating, inflated, err);
    if (rc <= 0)
        return rc;
    size = HST_MIN(size, (size_t)(inflated->end - inflated->at));
    memcpy(data, inflated->at, size);
    inflated->at += size;
    return (ssize_t)size;
}

ssize_t hst_source_read(struct hst_source *source, void *data, size_t size, struct hst_error *err)
{
    z_stream *stream = &source->stream;
    if (source->is_gzip) /* A thread that waited on a pipe could not be stopped. */
        return (source->size > HST_AHEAD_BYTES ? take_inflated : inflate_some)(source, data, size,
                                                                               err);
    if (!stream->avail_in)
        return read_some(source, data, size, err);
    size = HST_MIN(size, stream->avail_in);
    memcpy(data, stream->next_in, size);
    stream->next_in += size;
    stream->avail_in -= (unsigned)size;
    return (ssize_t)size;
}

void hst_source_close(struct hst_source *source)
{
    hst_ahead_stop(&source->inflating);
    if (source->is_gzip)
        inflateEnd(&source->stream);
}
