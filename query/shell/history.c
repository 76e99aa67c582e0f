#include "query/shell/history.h"

#include "query/output/destination.h"
#include "query/shell/editor.h"
#include "store/base/map.h"
#include "store/base/text.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ENTRIES_KEPT = 1000 };

static bool find_file(char path[PATH_MAX])
{
    const char *state = getenv("XDG_STATE_HOME") ?: "";
    const char *top = *state == '/' ? state : getenv("HOME") ?: "";
    return *top && snprintf(path, PATH_MAX, "%s%s/hindstat/history", top,
                            top == state ? "" : "/.local/state") < PATH_MAX;
}

static void make_folders(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
}

static void remember_line(char *line)
{
    char *out = line;
    for (const char *at = line; *at && *at != '\n'; at++) {
        bool is_escape = at[0] == '\\' && (at[1] == '\\' || at[1] == 'n');
        at += is_escape;
        *out++ = (char)(is_escape && *at == 'n' ? '\n' : *at);
    }
    *out = '\0';
    hst_editor_remember(line);
}

void hst_history_load(void)
{
    char path[PATH_MAX];
    FILE *file = find_file(path) ? fopen(path, "re") : NULL;
    if (!file)
        return;
    char *line = NULL;
    size_t room = 0;
    size_t left = 0;
    while (getline(&line, &room, file) > 0)
        left++;
    struct hst_destination shorter;
    struct hst_error ignored;
    bool is_cut = left / 2 > ENTRIES_KEPT && hst_destination_open(path, &shorter, &ignored) == 0;
    for (rewind(file); left && getline(&line, &room, file) > 0; left--) {
        if (left <= ENTRIES_KEPT && is_cut)
            fputs(line, shorter.stream);
        if (left <= ENTRIES_KEPT)
            remember_line(line);
    }
    if (is_cut)
        hst_destination_close(&shorter, 0, &ignored);
    free(line);
    fclose(file);
}

static bool append(const struct hst_buffer *line)
{
    char path[PATH_MAX];
    if (line->failed || !find_file(path))
        return false;
    make_folders(path);
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;
    bool is_written = write(fd, line->data, line->size) > 0;
    close(fd);
    return is_written;
}

void hst_history_add(const char *entry)
{
    static uint64_t last;
    uint64_t hash = hst_hash(entry, strlen(entry));
    if (hash == last)
        return;
    last = hash;
    hst_editor_remember(entry);
    struct hst_buffer line = {0};
    for (; *entry; entry++) {
        if (*entry == '\n' || *entry == '\\')
            hst_buffer_add_char(&line, '\\');
        hst_buffer_add_char(&line, (char)(*entry == '\n' ? 'n' : *entry));
    }
    hst_buffer_add_char(&line, '\n');
    hst_buffer_text(&line);
    if (!line.failed)
        hst_hide_passwords((char *)line.data);
    append(&line);
    hst_buffer_free(&line);
}
