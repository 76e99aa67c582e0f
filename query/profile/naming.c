#include "query/profile/naming.h"

#include "query/profile/demangle.h"

#include <inttypes.h>

static const struct hst_function *name_function(struct hst_naming *naming, const char *mangled,
                                                const char *module)
{
    hst_buffer_clear(&naming->text);
    hst_demangle(&naming->text, mangled);
    const char *name = hst_buffer_text(&naming->text);
    return naming->text.failed ? NULL
                               : hst_tree_function(&naming->named, name, basename(module), "");
}

static bool number_line(struct hst_naming *naming, uint64_t *number)
{
    const struct hst_buffer *text = &naming->text;
    *number = (uintptr_t)hst_map_get(&naming->line_numbers, text->data, text->size);
    if (*number)
        return true;
    const char *copy = text->failed ? NULL : hst_arena_copy(&naming->arena, text->data, text->size);
    *number = naming->lines.count;
    return copy && hst_array_push(&naming->lines, copy) &&
           hst_map_put(&naming->line_numbers, copy, text->size, (void *)(uintptr_t)*number);
}

static bool find_line(struct hst_naming *naming, const struct hst_function *stored,
                      uint64_t address, uint64_t *number)
{
    struct hst_source_line line = hst_binaries_line(&naming->binaries, stored, address);
    hst_buffer_clear(&naming->text);
    if (line.file)
        hst_buffer_printf(&naming->text, "%s:%d", line.file, line.number);
    else if (address && !stored->name[0])
        hst_buffer_printf(&naming->text, "0x%" PRIx64, address);
    else
        return true;
    return number_line(naming, number);
}

struct hst_named_place hst_name_place(struct hst_naming *naming, const struct hst_call *stored,
                                      uint64_t address)
{
    struct hst_named_place place = {0};
    const struct hst_function *function = stored->function;
    if (naming->with_lines && !find_line(naming, function, address, &place.line))
        return place;
    const char *late_name =
        function->name[0] ? "" : hst_binaries_name(&naming->binaries, function, address);
    const struct hst_named_place *caller = &naming->callers.items[stored->number];
    place.call = hst_tree_call(&naming->named, caller->call, caller->line,
                               late_name[0] ? name_function(naming, late_name, function->module)
                                            : naming->functions.items[function->number]);
    return place;
}

bool hst_name_calls(struct hst_naming *naming, const struct hst_call_tree *stored)
{
    if (!hst_array_push(&naming->lines, (const char *)NULL))
        return false;
    hst_array_each (function, &stored->functions)
        if (!hst_array_push(&naming->functions,
                            name_function(naming, (*function)->name, (*function)->module)))
            return false;
    hst_array_each (each, &stored->calls) {
        const struct hst_call *call = *each;
        struct hst_named_place caller = {0};
        if (call->caller && !(caller = hst_name_place(naming, call->caller, call->from)).call)
            return false;
        if (!hst_array_push(&naming->callers, caller))
            return false;
    }
    return true;
}

void hst_naming_free(struct hst_naming *naming)
{
    hst_binaries_free(&naming->binaries);
    hst_tree_free(&naming->named);
    hst_array_free(&naming->lines);
    hst_array_free(&naming->functions);
    hst_array_free(&naming->callers);
    hst_map_free(&naming->line_numbers);
    hst_buffer_free(&naming->text);
    hst_arena_free(&naming->arena);
}
