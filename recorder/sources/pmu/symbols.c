/*
 * (1) The file is read and never mapped, so one that is cut short cannot raise SIGBUS.
 * (2) No size or offset in it is trusted.
 * (3) A function takes 16 bytes. A large table of names stays in the file: in a C++ program it
 *     can have hundreds of megabytes, of which a profile needs a few lines.
 */
#include "recorder/sources/pmu/symbols.h"

#include "store/base/numbers.h"
#include "store/base/text.h"

#include <errno.h>
#include <gelf.h>
#include <stdio.h>
#include <unistd.h>

enum {
    SEGMENTS_MAX = 256,
    ALIASES_MAX = 16,
    NOTE_BYTES_MAX = 64 * HST_KIB,
    KEPT_NAME_BYTES_MAX = HST_MIB,
    TABLE_BYTES_MAX = 64 * HST_MIB, /* libelf holds a whole table while we go through it. */
};

void hst_spell_build_id(char text[2 * HST_BUILD_ID_BYTES_MAX + 1], const uint8_t *id, size_t size)
{
    for (size_t i = 0; i < size && size <= HST_BUILD_ID_BYTES_MAX; i++)
        snprintf(text + 2 * i, 3, "%02x", id[i]);
}

static void read_notes(char *build_id, Elf *elf, uint64_t offset, uint64_t size, uint64_t alignment)
{
    if (size > NOTE_BYTES_MAX || offset > INT64_MAX)
        return;
    Elf_Data *notes =
        elf_getdata_rawchunk(elf, (int64_t)offset, size, alignment == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);
    GElf_Nhdr note;
    size_t name_at;
    size_t id_at;
    for (size_t at = 0; notes && (at = gelf_getnote(notes, at, &note, &name_at, &id_at));) {
        const uint8_t *bytes = notes->d_buf;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof("GNU") &&
            memcmp(bytes + name_at, "GNU", sizeof("GNU")) == 0)
            hst_spell_build_id(build_id, bytes + id_at, note.n_descsz);
    }
}

/* A stripped file may have no sections, and a debug file's segments may be those of its program. */
void hst_read_build_id(char text[2 * HST_BUILD_ID_BYTES_MAX + 1], Elf *elf)
{
    GElf_Phdr segment;
    for (int i = 0; !*text && i < SEGMENTS_MAX && gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_NOTE)
            read_notes(text, elf, segment.p_offset, segment.p_filesz, segment.p_align);
    GElf_Shdr section;
    for (size_t i = 1; !*text && i < SEGMENTS_MAX && gelf_getshdr(elf_getscn(elf, i), &section);
         i++)
        if (section.sh_type == SHT_NOTE)
            read_notes(text, elf, section.sh_offset, section.sh_size, section.sh_addralign);
}

static int read_segments(struct hst_symbols *symbols, Elf *elf)
{
    GElf_Phdr each;
    for (int i = 0; i < SEGMENTS_MAX && gelf_getphdr(elf, i, &each); i++) {
        struct hst_segment segment = {
            .offset = each.p_offset, .size = each.p_filesz, .address = each.p_vaddr};
        if (each.p_type == PT_LOAD && !hst_array_push(&symbols->segments, segment))
            return HST_ENOMEM;
    }
    return 0;
}

static Elf_Scn *find_table(Elf *elf, GElf_Word type, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, header) && header->sh_type == type &&
            header->sh_size <= TABLE_BYTES_MAX)
            return section;
    return NULL;
}

static void read_debug_link(struct hst_symbols *symbols, Elf *elf, int fd)
{
    static const char wanted[] = ".gnu_debuglink";
    char *link = symbols->debug_link;
    size_t names_index;
    GElf_Shdr names;
    GElf_Shdr each;
    if (elf_getshdrstrndx(elf, &names_index) != 0 ||
        !gelf_getshdr(elf_getscn(elf, names_index), &names))
        return;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        char name[sizeof(wanted)];
        if (gelf_getshdr(section, &each) && each.sh_type == SHT_PROGBITS && !each.sh_flags &&
            pread(fd, name, sizeof(name), (off_t)(names.sh_offset + each.sh_name)) ==
                sizeof(name) &&
            memcmp(name, wanted, sizeof(name)) == 0 &&
            pread(fd, link, sizeof(symbols->debug_link) - 1, (off_t)each.sh_offset) > 0)
            break;
    }
    if (strchr(link, '/'))
        link[0] = '\0';
}

static bool is_function(const GElf_Sym *symbol)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    return (type == STT_FUNC || type == STT_GNU_IFUNC) && symbol->st_shndx != SHN_UNDEF &&
           symbol->st_name && symbol->st_size && symbol->st_size <= UINT32_MAX;
}

/* The second key puts aliases in the same order in every run. */
static int compare_symbols(const void *left, const void *right)
{
    const struct hst_symbol *a = left;
    const struct hst_symbol *b = right;
    return a->address != b->address ? HST_COMPARE(a->address, b->address)
                                    : HST_COMPARE(a->name, b->name);
}

static int read_functions(struct hst_symbols *symbols, Elf_Data *table, size_t max_bytes)
{
    GElf_Sym each;
    size_t count = 0;
    for (int i = 0; gelf_getsym(table, i, &each); i++)
        count += is_function(&each);
    if (count == 0 || count * sizeof(struct hst_symbol) > max_bytes)
        return 0;
    if (!hst_array_reserve(&symbols->functions, count))
        return HST_ENOMEM;
    for (int i = 0; gelf_getsym(table, i, &each); i++)
        if (is_function(&each))
            symbols->functions.items[symbols->functions.count++] = (struct hst_symbol){
                .address = each.st_value, .size = (uint32_t)each.st_size, .name = each.st_name};
    hst_array_sort(&symbols->functions, compare_symbols);
    return 0;
}

/* Names that are not kept are read one at a time, so nothing here is a failure. */
static void keep_names(struct hst_symbols *symbols, int fd, size_t max_bytes)
{
    size_t size = (size_t)symbols->names_size;
    if (size == 0 || size > KEPT_NAME_BYTES_MAX || hst_symbols_bytes(symbols) + size > max_bytes)
        return;
    char *names = malloc(size);
    if (names && pread(fd, names, size, (off_t)symbols->names_offset) == (ssize_t)size)
        symbols->names = names;
    else
        free(names);
}

static int read_table(struct hst_symbols *symbols, Elf *elf, GElf_Word type, size_t max_bytes)
{
    GElf_Shdr header;
    GElf_Shdr names;
    Elf_Scn *section = find_table(elf, type, &header);
    if (!section || !gelf_getshdr(elf_getscn(elf, header.sh_link), &names) ||
        names.sh_type != SHT_STRTAB || names.sh_size > UINT32_MAX ||
        names.sh_offset > INT64_MAX / 2)
        return 0;
    symbols->names_offset = names.sh_offset;
    symbols->names_size = names.sh_size;
    Elf_Data *table = elf_getdata(section, NULL);
    if (!table)
        return errno == ENOMEM ? HST_ENOMEM : 0;
    return read_functions(symbols, table, max_bytes);
}

int hst_symbols_read(struct hst_symbols *symbols, int fd, size_t max_bytes)
{
    elf_version(EV_CURRENT);
    errno = 0; /* libelf's own error codes are private, so this is how lack of memory shows. */
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    int rc = 0;
    if (elf_kind(elf) == ELF_K_ELF) {
        hst_read_build_id(symbols->build_id, elf);
        rc = read_segments(symbols, elf);
        if (rc == 0)
            rc = read_table(symbols, elf, SHT_SYMTAB, max_bytes);
        symbols->is_stripped = rc == 0 && symbols->functions.count == 0;
        if (symbols->is_stripped) {
            read_debug_link(symbols, elf, fd);
            rc = read_table(symbols, elf, SHT_DYNSYM, max_bytes);
        }
    }
    if (errno == ENOMEM) {
        rc = HST_ENOMEM;
        hst_array_free(&symbols->functions); /* The segments that place them may be missing. */
    }
    elf_end(elf);
    if (symbols->functions.count)
        keep_names(symbols, fd, max_bytes);
    return rc;
}

/* Where an x86 function goes that is one jump, perhaps after an endbr64. Else 0. */
static uint64_t jump_target(const struct hst_symbol *function, int fd)
{
    struct __attribute__((packed)) {
        uint8_t opcode;
        int32_t distance;
    } jump;
    uint64_t end = function->address + function->size;
    bool is_jump = (function->size == sizeof(jump) || function->size == 4 + sizeof(jump)) &&
                   pread(fd, &jump, sizeof(jump), (off_t)(end - sizeof(jump))) == sizeof(jump) &&
                   jump.opcode == 0xe9;
    return is_jump ? end + (uint64_t)jump.distance : 0;
}

void hst_symbols_follow_jumps(struct hst_symbols *symbols, int fd)
{
    size_t exported = symbols->functions.count;
    for (size_t i = 0; i < exported; i++) {
        struct hst_symbol target = symbols->functions.items[i];
        target.address = jump_target(&target, fd);
        target.size = UINT32_MAX;
        if (target.address && !hst_array_push(&symbols->functions, target))
            break;
    }
    /* A later symbol ends it, as the search takes the last one that starts before an address. */
    hst_array_sort(&symbols->functions, compare_symbols);
}

size_t hst_symbols_bytes(const struct hst_symbols *symbols)
{
    return symbols->functions.count * sizeof(struct hst_symbol) +
           (symbols->names ? (size_t)symbols->names_size : 0);
}

void hst_symbols_free(struct hst_symbols *symbols)
{
    hst_array_free(&symbols->segments);
    hst_array_free(&symbols->functions);
    free(symbols->names);
    *symbols = (struct hst_symbols){0};
}

uint64_t hst_symbols_address(const struct hst_symbols *symbols, uint64_t offset)
{
    hst_array_each (segment, &symbols->segments)
        if (offset >= segment->offset && offset - segment->offset < segment->size)
            return offset - segment->offset + segment->address;
    return offset;
}

const struct hst_symbol *hst_symbols_find(const struct hst_symbols *symbols, uint64_t address)
{
    size_t low = 0;
    for (size_t high = symbols->functions.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (symbols->functions.items[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    const struct hst_symbol *before = low ? &symbols->functions.items[low - 1] : NULL;
    return before && address - before->address < before->size ? before : NULL;
}

static void read_name(const struct hst_symbols *symbols, const struct hst_symbol *symbol, int fd,
                      char name[HST_FUNCTION_NAME_SIZE])
{
    name[0] = '\0';
    if (symbol->name >= symbols->names_size)
        return;
    char raw[HST_FUNCTION_NAME_SIZE];
    size_t size = (size_t)HST_MIN(symbols->names_size - symbol->name, sizeof(raw) - 1);
    if (symbols->names)
        memcpy(raw, symbols->names + symbol->name, size);
    else if (pread(fd, raw, size, (off_t)(symbols->names_offset + symbol->name)) != (ssize_t)size)
        return;
    raw[size] = '\0';
    raw[strcspn(raw, "@")] = '\0'; /* Its version. */
    hst_utf8_copy(name, HST_FUNCTION_NAME_SIZE, raw);
}

/* So `malloc` is preferred to `__libc_malloc`, and `free` to `cfree`. */
static size_t obscurity(const char *name)
{
    return name[0] ? strspn(name, "_") * HST_FUNCTION_NAME_SIZE + strlen(name) : SIZE_MAX;
}

void hst_symbols_name(const struct hst_symbols *symbols, const struct hst_symbol *symbol, int fd,
                      char name[HST_FUNCTION_NAME_SIZE])
{
    size_t last = (size_t)(symbol - symbols->functions.items);
    name[0] = '\0';
    for (size_t i = 0; i <= last && i < ALIASES_MAX && (symbol - i)->address == symbol->address;
         i++) {
        char alias[HST_FUNCTION_NAME_SIZE];
        read_name(symbols, symbol - i, fd, alias);
        if (obscurity(alias) < obscurity(name))
            memcpy(name, alias, strlen(alias) + 1);
    }
}
