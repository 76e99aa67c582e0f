/*
 * (1) Only names that start with _Z are demangled: the C++ runtime would turn a C function `f`
 *     into the type `float`.
 * (2) That runtime is loaded at the first such name, so nothing else waits for it or needs it.
 */
#include "query/profile/demangle.h"

#include "store/base/numbers.h"
#include "store/base/text.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

typedef char *demangler(const char *name, char *buffer, size_t *size, int *status);

static demangler *find_demangler(void)
{
    static const char *const runtimes[] = {"libstdc++.so.6", "libc++abi.so.1"};
    static demangler *found;
    static size_t tried;
    while (!found && tried < HST_LENGTH(runtimes)) {
        void *runtime = dlopen(runtimes[tried++], RTLD_LAZY);
        found = runtime ? (demangler *)dlsym(runtime, "__cxa_demangle") : NULL;
    }
    return found;
}

/* Rust's names are mangled as those of C++ are, and end in "::h" and 16 digits. */
static const char *rust_hash_in(const char *name)
{
    const char *colon = strrchr(name, ':');
    bool is_hash = colon && colon > name && colon[1] == 'h' &&
                   strspn(colon + 2, "0123456789abcdef") == 16 && !colon[18];
    return is_hash ? colon - 1 : NULL;
}

/* Appends the character that starts `text`, which may be an escape. Returns its length there. */
static size_t add_rust_character(struct hst_buffer *out, const char *text)
{
    static const char *const escapes[][2] = {
        {"$LT$", "<"}, {"$GT$", ">"}, {"$LP$", "("}, {"$RP$", ")"}, {"$RF$", "&"},
        {"$BP$", "*"}, {"$SP$", "@"}, {"$C$", ","},  {"..", "::"},
    };
    for (size_t i = 0; i < HST_LENGTH(escapes); i++) {
        if (hst_starts_with(text, escapes[i][0])) {
            hst_buffer_add_text(out, escapes[i][1]);
            return strlen(escapes[i][0]);
        }
    }
    char *end = NULL;
    long code = hst_starts_with(text, "$u") ? strtol(text + 2, &end, 16) : 0;
    bool is_escape = code >= ' ' && code <= '~' && *end == '$';
    hst_buffer_add_char(out, (char)(is_escape ? code : *text));
    return is_escape ? (size_t)(end + 1 - text) : 1;
}

void hst_demangle(struct hst_buffer *out, const char *name)
{
    demangler *demangle = hst_starts_with(name, "_Z") ? find_demangler() : NULL;
    /* What follows is a linker's or a compiler's: "@plt", ".llvm.1234". */
    const char *link_time = strstr(name, ".llvm.");
    size_t length = link_time ? (size_t)(link_time - name) : strcspn(name, "@");
    char *mangled = demangle ? strndup(name, length) : NULL;
    int status;
    char *plain = mangled ? demangle(mangled, NULL, NULL, &status) : NULL;
    const char *hash = plain ? rust_hash_in(plain) : NULL;
    for (const char *at = plain; hash && at < hash;) {
        at += hst_starts_with(at, "_$") && (at == plain || at[-1] == ':');
        at += add_rust_character(out, at);
    }
    if (!hash)
        hst_buffer_add_text(out, plain ?: name);
    if (plain && !link_time)
        hst_buffer_add_text(out, name + length);
    free(plain);
    free(mangled);
}

static void add_outside_brackets(struct hst_buffer *out, const char *name)
{
    size_t open = 0;
    for (const char *at = name; *at; at++) {
        if (!open && hst_starts_with(at, "operator")) {
            size_t length = strlen("operator") + strspn(at + strlen("operator"), "<>=-");
            hst_buffer_add(out, at, length);
            at += length - 1;
            continue;
        }
        open -= open && (*at == '>' || *at == ')');
        if (!open)
            hst_buffer_add_char(out, *at);
        if ((*at == '<' || *at == '(') && !open++ && at[1] != '>' && at[1] != ')')
            hst_buffer_add_text(out, "…");
    }
}

/* A template's name starts with the type that it returns. */
static const char *after_return_type(const char *name)
{
    const char *parameters = strstr(name, "operator") ? NULL : strstr(name, ">(");
    const char *space = parameters ? memrchr(name, ' ', (size_t)(parameters - name)) : NULL;
    return space ? space + 1 : name;
}

void hst_abbreviate(struct hst_buffer *out, const char *name)
{
    enum { BYTES_MAX = 80 };
    struct hst_buffer shorter = {0};
    if (strlen(name) > BYTES_MAX) {
        add_outside_brackets(&shorter, name);
        name = after_return_type(hst_buffer_text(&shorter));
    }
    if (strlen(name) > BYTES_MAX) { /* The end says most. */
        hst_buffer_add_text(out, "…");
        for (name += strlen(name) - BYTES_MAX + 1; (*name & 0xc0) == 0x80;)
            name++;
    }
    hst_buffer_add_text(out, name);
    out->failed |= shorter.failed;
    hst_buffer_free(&shorter);
}

size_t hst_length_without_parameters(const char *name)
{
    const char *at = strrchr(name, ')');
    for (int open = 0; at && at > name; at--)
        if (!(open += (*at == ')') - (*at == '(')))
            return (size_t)(at - name);
    return strlen(name);
}
