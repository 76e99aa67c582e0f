#include "store/base/bytes.h"

#include "store/base/array.h"

#include <stdarg.h>
#include <stdio.h>

uint8_t *hst_buffer_room(struct hst_buffer *buffer, size_t more)
{
    if (buffer->failed)
        return NULL;
    if (!buffer->data || more > buffer->capacity - buffer->size) {
        uint8_t *grown = NULL;
        if (more < SIZE_MAX / 2)
            grown = hst_array_grow(buffer->data, &buffer->capacity, buffer->size + more + 32, 1);
        if (!grown) {
            buffer->failed = true;
            return NULL;
        }
        buffer->data = grown;
    }
    return buffer->data + buffer->size;
}

void hst_buffer_add(struct hst_buffer *buffer, const void *data, size_t size)
{
    uint8_t *room = hst_buffer_room(buffer, size);
    if (room && size) {
        memcpy(room, data, size);
        buffer->size += size;
    }
}

void hst_buffer_add_text(struct hst_buffer *buffer, const char *text)
{
    hst_buffer_add(buffer, text, strlen(text));
}

void hst_buffer_add_char(struct hst_buffer *buffer, char c)
{
    hst_buffer_add(buffer, &c, 1);
}

void hst_buffer_add_varint(struct hst_buffer *buffer, uint64_t value)
{
    uint8_t *room = hst_buffer_room(buffer, HST_VARINT_MAX);
    if (room)
        buffer->size += (size_t)(hst_put_varint(room, value) - room);
}

void hst_buffer_printf(struct hst_buffer *buffer, const char *format, ...)
{
    for (size_t size = 64;;) {
        char *room = (char *)hst_buffer_room(buffer, size);
        if (!room)
            return;
        va_list args;
        va_start(args, format);
        int length = vsnprintf(room, size, format, args);
        va_end(args);
        if (length < 0)
            return;
        if ((size_t)length < size) {
            buffer->size += (size_t)length;
            return;
        }
        size = (size_t)length + 1;
    }
}

const char *hst_buffer_text(struct hst_buffer *buffer)
{
    uint8_t *end = hst_buffer_room(buffer, 1);
    if (!end)
        return "";
    *end = '\0';
    return (const char *)buffer->data;
}

void hst_buffer_clear(struct hst_buffer *buffer)
{
    buffer->size = 0;
    buffer->failed = false;
}

void hst_buffer_free(struct hst_buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct hst_buffer){0};
}
