/* What only the shell's prompt completes: its own words, SQL, and the names of files. */
#include "query/shell/child.h"
#include "query/shell/completion.h"
#include "query/shell/statements.h"
#include "store/base/text.h"
#include "store/sql/user_query.h"

#include <ctype.h>
#include <dirent.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

struct request {
    const struct hst_shell *shell;
    const char *before, *after; /* The statement's text on each side of the cursor. */
};

static void offer_paths(struct hst_completion *completion)
{
    struct hst_arena *arena = &completion->task.arena;
    const char *name = basename(completion->part);
    const char *folder =
        hst_arena_printf(arena, "%.*s./", (int)(name - completion->part), completion->part);
    DIR *listing = folder ? opendir(folder) : NULL;
    if (!listing)
        return;
    completion->part = name;
    for (struct dirent *entry; (entry = readdir(listing));) {
        struct stat status;
        if (!hst_starts_with(entry->d_name, name) || (entry->d_name[0] == '.' && *name != '.') ||
            fstatat(dirfd(listing), entry->d_name, &status, 0) < 0)
            continue;
        const char *mark = S_ISDIR(status.st_mode) ? "/" : "";
        hst_offer(completion, hst_arena_printf(arena, "%s%s", entry->d_name, mark), NULL);
    }
    closedir(listing);
}

/* In the letter case that was typed. */
static void offer_keywords(struct hst_completion *completion, const char *const *words)
{
    for (; *words; words++) {
        char *word = hst_arena_text(&completion->task.arena, *words);
        for (char *at = word; at && *at && isupper((unsigned char)*completion->part); at++)
            *at = (char)toupper((unsigned char)*at);
        hst_offer(completion, word, NULL);
    }
}

/* As if the command's line had those words, and what is set. */
static void offer_for_line(struct hst_completion *completion, const struct hst_shell *shell,
                           const hst_texts *typed)
{
    hst_texts line = {0};
    if (hst_kept_apply(&shell->kept, typed, &line, &completion->task.arena))
        hst_offer_after(completion, &line);
    hst_array_free(&line);
}

static void offer_for_setting(struct hst_completion *completion, const struct hst_shell *shell,
                              const hst_texts *words)
{
    bool sets = strcmp(words->items[0], "set") == 0;
    if (words->count == 1 || (!sets && strcmp(words->items[1], "where") != 0)) {
        hst_offer_all(completion, hst_kept_names, "");
    } else if (sets) {
        const char *option = hst_arena_printf(&completion->task.arena, "--%s", words->items[1]);
        offer_for_line(completion, shell,
                       &(hst_texts){(const char *[]){"shell", option ?: ""}, 2, 2});
    } else {
        hst_array_each (kept, &shell->kept.options)
            if (strcmp(kept->name, "where") == 0)
                hst_offer(completion,
                          hst_arena_copy(&completion->task.arena, kept->value,
                                         strcspn(kept->value, "!=")),
                          NULL);
    }
}

static void offer_for_command(struct hst_completion *completion, const struct hst_shell *shell,
                              const hst_texts *words)
{
    if (!words->count) {
        hst_offer_commands(completion);
        for (const struct hst_shell_word *word = hst_shell_words; word->name; word++)
            hst_offer(completion, word->name, NULL);
        offer_keywords(completion, (const char *[]){"select", "with", "explain", NULL});
    } else if (strcmp(words->items[0], "set") == 0 || strcmp(words->items[0], "unset") == 0) {
        offer_for_setting(completion, shell, words);
    } else {
        offer_for_line(completion, shell, words);
    }
    if (completion->wants_path)
        offer_paths(completion);
}

/* Whether the last word before `end` is that one. */
static bool follows(const char *sql, const char *end, const char *word)
{
    while (end > sql && isspace((unsigned char)end[-1]))
        end--;
    size_t length = strlen(word);
    return (size_t)(end - sql) >= length && strncasecmp(end - length, word, length) == 0;
}

/* Those of the tables that the statement names, or of all while it names none. */
static void offer_columns(struct hst_completion *completion, const char *sql, const char *after)
{
    bool names_one = false;
    for (const char *const *table = hst_public_tables; *table; table++)
        names_one |= strcasestr(sql, *table) || strcasestr(after, *table);
    for (const char *const *table = hst_public_tables; *table; table++)
        if (!names_one || strcasestr(sql, *table) || strcasestr(after, *table))
            hst_offer_all(completion, hst_public_columns(*table, &completion->task.arena), "");
}

static void offer_for_string(struct hst_completion *completion, const struct hst_shell *shell,
                             const char *sql)
{
    struct hst_task *task = &completion->task;
    hst_texts line = {0};
    task->command = &hst_command_shell;
    if (hst_kept_apply(&shell->kept, &(hst_texts){(const char *[]){"shell"}, 1, 1}, &line,
                       &task->arena))
        hst_parse_arguments(task, (int)line.count - 1, (char **)line.items + 1);
    hst_array_free(&line);
    if (follows(sql, completion->word - 1, "->>") || follows(sql, completion->word - 1, "->")) {
        hst_offer_label_keys(completion, "");
        return;
    }
    hst_offer_series(completion, ~0U);
    hst_offer_label_values(completion, NULL);
}

static void offer_for_sql(struct hst_completion *completion, const struct request *request,
                          const struct hst_statement *typed)
{
    static const char *const keywords[] = {
        "select", "from",     "where", "group by", "order by", "having",    "limit", "join",
        "using",  "distinct", "desc",  "between",  "like",     "glob",      "union", "count(",
        "sum(",   "min(",     "max(",  "avg(",     "round(",   "datetime(", NULL};
    const char *sql = typed->sql;
    const char *start = strchr(sql, '\0');
    while (start > sql && (typed->open_quote ? start[-1] != '\'' : hst_is_name_byte(start[-1])))
        start--;
    completion->word = completion->part = start;
    if (typed->open_quote == '\'') {
        offer_for_string(completion, request->shell, sql);
    } else if (follows(sql, start, "from") || follows(sql, start, "join")) {
        hst_offer_all(completion, hst_public_tables, "");
    } else if (!typed->open_quote) {
        offer_columns(completion, sql, request->after);
        if (*start && (start == sql || start[-1] != '.')) {
            offer_keywords(completion, keywords);
            hst_offer(completion, "hst_percentile(", NULL);
        }
    }
}

static void add_rest_in_sql(struct hst_buffer *out, const char *rest, bool is_in_string)
{
    for (const char *at = rest; *at; at++)
        hst_buffer_printf(out, "%c%s", *at, *at == '\'' ? "'" : "");
    hst_buffer_add_text(out, is_in_string ? "' " : hst_ends_with(rest, "(") ? "" : " ");
}

/* In a child, which frees nothing: prints a line for each text that could follow the cursor. */
static int print_continuations(void *context)
{
    const struct request *request = context;
    struct hst_statement typed = {0};
    for (const char *at = request->before; hst_read_statement(at, &typed), typed.is_whole;) {
        at = typed.end;
        hst_statement_free(&typed);
    }
    struct hst_completion completion = {0};
    hst_start_completion(&completion, &typed);
    if (typed.sql)
        offer_for_sql(&completion, request, &typed);
    else
        offer_for_command(&completion, request->shell, &typed.words);
    struct hst_buffer out = {0};
    hst_array_each (candidate, &completion.candidates) {
        if (typed.sql)
            add_rest_in_sql(&out, candidate->text + strlen(completion.word), typed.open_quote);
        else
            hst_add_rest_of_word(&out, &typed, &completion, candidate->text);
        hst_buffer_add_char(&out, '\n');
    }
    fputs(hst_buffer_text(&out), stdout);
    return HST_EXIT_FINE;
}

void hst_complete_at_prompt(const char *line, size_t start, size_t cursor, hst_texts *out,
                            struct hst_arena *arena, void *context)
{
    struct hst_shell *shell = context;
    struct request request = {
        shell,
        hst_arena_printf(arena, "%s%.*s", hst_buffer_text(&shell->pending), (int)cursor, line),
        line + cursor};
    FILE *answers = request.before ? hst_open_spool() : NULL;
    if (!answers)
        return;
    int status = hst_run_child((struct hst_job){print_continuations, &request}, fileno(answers),
                               STDERR_FILENO);
    char *rest = NULL;
    size_t room = 0;
    rewind(answers);
    for (ssize_t size; status == HST_EXIT_FINE && (size = getline(&rest, &room, answers)) > 0;) {
        const char *match = hst_arena_printf(arena, "%.*s%.*s", (int)(cursor - start), line + start,
                                             (int)size - 1, rest);
        if (match)
            hst_array_push(out, match);
    }
    free(rest);
    fclose(answers);
}
