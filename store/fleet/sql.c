#include "store/fleet/sql.h"

#include <inttypes.h>

struct span {
    const char *start, *end;
};

void hst_sql_define(struct hst_sql *sql, const char *name, const char *text)
{
    sql->arena.failed |= !text || !hst_array_push(&sql->pieces, (struct hst_sql_piece){name, text});
}

void hst_sql_define_from(struct hst_sql *sql, const char *name, struct hst_buffer *text)
{
    const char *copy = hst_arena_text(&sql->arena, hst_buffer_text(text));
    hst_sql_define(sql, name, text->failed ? NULL : copy);
    hst_buffer_free(text);
}

void hst_sql_define_integer(struct hst_sql *sql, const char *name, int64_t value)
{
    struct hst_buffer text = {0};
    hst_sql_add_integer(&text, value);
    hst_sql_define_from(sql, name, &text);
}

static const char *find_piece(const struct hst_sql *sql, const char *name, size_t length)
{
    for (; sql && !sql->arena.failed; sql = sql->outer) {
        for (size_t i = sql->pieces.count; i-- > 0;) {
            const struct hst_sql_piece *piece = &sql->pieces.items[i];
            if (strncmp(piece->name, name, length) == 0 && !piece->name[length])
                return piece->text;
        }
    }
    return NULL;
}

static const char *closing_brace(const char *at)
{
    for (int depth = 0; *at; at++)
        if ((depth += (*at == '{') - (*at == '}')) == 0)
            break;
    return at;
}

static void expand(const struct hst_sql *sql, struct span text, /* NOLINT(misc-no-recursion) */
                   const char *argument, struct hst_buffer *out)
{
    for (const char *at = text.start; at < text.end && !out->failed; at++) {
        if (*at == '$' && argument) {
            hst_buffer_add_text(out, argument);
        } else if (*at != '{') {
            hst_buffer_add_char(out, *at);
        } else {
            const char *name = at + 1;
            size_t length = strcspn(name, ":}");
            const char *piece = find_piece(sql, name, length);
            struct hst_buffer given = {0};
            at = closing_brace(at);
            if (name[length] == ':')
                expand(sql, (struct span){name + length + 1, at}, argument, &given);
            if (piece)
                expand(sql, (struct span){piece, piece + strlen(piece)}, hst_buffer_text(&given),
                       out);
            out->failed |= !piece || given.failed;
            hst_buffer_free(&given);
        }
    }
}

void hst_sql_expand(const struct hst_sql *sql, const char *statement, struct hst_buffer *out)
{
    expand(sql, (struct span){statement, statement + strlen(statement)}, NULL, out);
}

void hst_sql_free(struct hst_sql *sql)
{
    hst_array_free(&sql->pieces);
    hst_arena_free(&sql->arena);
}

void hst_sql_add_text(struct hst_buffer *out, const char *text)
{
    hst_buffer_add_text(out, "unhex('");
    for (; *text; text++)
        hst_buffer_printf(out, "%02X", (unsigned char)*text);
    hst_buffer_add_text(out, "')");
}

void hst_sql_add_integer(struct hst_buffer *out, int64_t value)
{
    hst_buffer_printf(out, "toInt64(%" PRId64 ")", value);
}
