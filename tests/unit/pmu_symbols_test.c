/* Symbols and modules, on a small ELF file that is built here. */
#include "recorder/sources/pmu/modules.h"
#include "recorder/sources/pmu/symbols.h"
#include "tests/unit/pmu_support.h"

#include <elf.h>
#include <sys/stat.h>

#define NAMES "\0first\0bad\xff\0exported\0data"

struct image {
    Elf64_Ehdr header;
    Elf64_Phdr segments[2];
    Elf64_Shdr sections[4];
    struct {
        Elf64_Nhdr header;
        char name[4];
        uint8_t id[4];
    } note;
    Elf64_Sym symtab[3];
    Elf64_Sym dynsym[1];
    char names[sizeof(NAMES)];
};

#define SPAN(member) .sh_offset = offsetof(struct image, member), .sh_size = sizeof(whole.member)
#define SYMBOL(type, name, address)                                                                \
    {                                                                                              \
        .st_name = (name), .st_info = (type), .st_shndx = 1, .st_value = (address),                \
        .st_size = 0x10                                                                            \
    }

static const struct image whole = {
    .header = {.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
               .e_type = ET_DYN,
               .e_version = EV_CURRENT,
               .e_ehsize = sizeof(Elf64_Ehdr),
               .e_phoff = offsetof(struct image, segments),
               .e_phentsize = sizeof(Elf64_Phdr),
               .e_phnum = 2,
               .e_shoff = offsetof(struct image, sections),
               .e_shentsize = sizeof(Elf64_Shdr),
               .e_shnum = 4},
    .segments = {{.p_type = PT_LOAD, .p_offset = 0x1000, .p_vaddr = 0x401000, .p_filesz = 0x1000},
                 {.p_type = PT_NOTE,
                  .p_offset = offsetof(struct image, note),
                  .p_filesz = sizeof(whole.note)}},
    .sections = {{0},
                 {.sh_type = SHT_SYMTAB, .sh_link = 3, SPAN(symtab)},
                 {.sh_type = SHT_DYNSYM, .sh_link = 3, SPAN(dynsym)},
                 {.sh_type = SHT_STRTAB, SPAN(names)}},
    .note = {{4, 4, NT_GNU_BUILD_ID}, "GNU", {0x01, 0xab, 0xcd, 0xef}},
    .symtab = {SYMBOL(STT_FUNC, 7, 0x401040), SYMBOL(STT_FUNC, 1, 0x401000),
               SYMBOL(STT_OBJECT, 21, 0x401080)},
    .dynsym = {SYMBOL(STT_FUNC, 12, 0x401000)},
    .names = NAMES,
};

enum { BASE = 0x70000000 }; /* Where the file's offset 0x1000 is mapped. */

struct fixture {
    char path[64];
    int fd;
    struct hst_modules modules;
    struct hst_mapping mapping;
};

static int set_up(void **state)
{
    static struct fixture fixture;
    fixture = (struct fixture){.path = "/tmp/hindstat-elf-XXXXXX",
                               .mapping = {.start = BASE, .end = BASE + 0x1000, .offset = 0x1000}};
    fixture.fd = mkstemp(fixture.path);
    *state = &fixture;
    return fixture.fd < 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    hst_modules_free(&fixture->modules);
    unlink(fixture->path);
    return close(fixture->fd);
}

static void map_image(struct fixture *fixture, const struct image *image, size_t size)
{
    struct stat status;
    hst_modules_free(&fixture->modules);
    assert_int_equal(pwrite(fixture->fd, image, sizeof(*image), 0), sizeof(*image));
    assert_int_equal(ftruncate(fixture->fd, (off_t)size), 0);
    assert_int_equal(fstat(fixture->fd, &status), 0);
    struct hst_mapped_file file = {.path = fixture->path, .inode = status.st_ino};
    assert_int_equal(hst_modules_intern(&fixture->modules, &file, &fixture->mapping.module), 0);
}

static struct hst_frame frame_at(struct fixture *fixture, uint64_t offset)
{
    return hst_modules_describe(&fixture->modules, getpid(), &fixture->mapping, BASE + offset);
}

static void a_function_covers_its_own_bytes_and_no_more(void **state)
{
    struct fixture *fixture = *state;
    map_image(fixture, &whole, sizeof(whole));
    assert_string_equal(frame_at(fixture, 0).function, "first");
    assert_string_equal(frame_at(fixture, 0xf).function, "first");
    assert_string_equal(frame_at(fixture, 0x40).function, "bad?");
    assert_string_equal(frame_at(fixture, 0x80).function, "");

    struct hst_frame between = frame_at(fixture, 0x10);
    assert_string_equal(between.function, "");
    assert_string_equal(between.module, fixture->path);
    assert_string_equal(between.build_id, "01abcdef");
    assert_int_equal(between.address, 0x401010);
}

static void a_stripped_file_gives_its_exported_names(void **state)
{
    struct image stripped = whole;
    stripped.sections[1].sh_type = SHT_NULL;
    map_image(*state, &stripped, sizeof(stripped));
    assert_string_equal(frame_at(*state, 0).function, "exported");
}

static void of_aliases_the_plainest_is_used_without_its_version(void **state)
{
    struct image image = whole;
    memcpy(image.names, "\0__get\0_get\0fetch@V2", sizeof("\0__get\0_get\0fetch@V2"));
    image.symtab[0] = (Elf64_Sym)SYMBOL(STT_FUNC, 7, 0x401000);
    map_image(*state, &image, sizeof(image));
    assert_string_equal(frame_at(*state, 0).function, "_get");
    image.symtab[2] = (Elf64_Sym)SYMBOL(STT_FUNC, 12, 0x401000);
    map_image(*state, &image, sizeof(image));
    assert_string_equal(frame_at(*state, 0).function, "fetch");
}

/* As in the vDSO of many kernels, whose exported functions only jump to nameless ones. */
static void a_function_that_is_one_jump_names_its_target(void **state)
{
    struct fixture *fixture = *state;
    struct image image = whole;
    image.symtab[1].st_size = 5;
    map_image(fixture, &image, sizeof(image));
    assert_int_equal(pwrite(fixture->fd, "\xe9\xfb\xfe\xff\xff", 5, 0x401000), 5); /* -0x105 */
    struct hst_symbols symbols = {0};
    assert_int_equal(hst_symbols_read(&symbols, fixture->fd, HST_MIB), 0);
    hst_symbols_follow_jumps(&symbols, fixture->fd);
    assert_null(hst_symbols_find(&symbols, 0x400eff));
    const struct hst_symbol *target = hst_symbols_find(&symbols, 0x400f00);
    assert_true(target && target->name == 1);
    assert_null(hst_symbols_find(&symbols, 0x401005));
    hst_symbols_free(&symbols);
}

static void names_outlive_their_file(void **state)
{
    struct fixture *fixture = *state;
    map_image(fixture, &whole, sizeof(whole));
    frame_at(fixture, 0);
    unlink(fixture->path);
    hst_modules_sweep(&fixture->modules);
    assert_string_equal(frame_at(fixture, 0x40).function, "bad?");
}

static void a_large_table_of_names_stays_in_its_file(void **state)
{
    struct fixture *fixture = *state;
    struct image large = whole;
    large.sections[3].sh_size = 8 * HST_MIB;
    map_image(fixture, &large, 9 * HST_MIB);
    assert_string_equal(frame_at(fixture, 0).function, "first");
    assert_in_range(fixture->modules.symbol_bytes, 1, 1000);

    assert_int_equal(ftruncate(fixture->fd, 0), 0);
    assert_string_equal(frame_at(fixture, 1).function, "first");
    assert_string_equal(frame_at(fixture, 0x40).function, "");
}

static void another_file_at_the_same_path_is_not_read(void **state)
{
    struct fixture *fixture = *state;
    map_image(fixture, &whole, sizeof(whole));
    unlink(fixture->path);
    FILE *other = fopen(fixture->path, "wxe");
    assert_int_equal(fwrite(&whole, sizeof(whole), 1, other), 1);
    fclose(other);
    assert_string_equal(frame_at(fixture, 0).function, "");
    assert_string_equal(frame_at(fixture, 0).module, fixture->path);
}

static void a_truncated_file_gives_the_right_name_or_none(void **state)
{
    for (size_t size = 0; size < sizeof(whole); size++) {
        map_image(*state, &whole, size);
        bool has_name = size >= offsetof(struct image, names) + sizeof(NAMES);
        assert_string_equal(frame_at(*state, 0).function, has_name ? "first" : "");
    }
}

static void a_damaged_file_still_gives_valid_text(void **state)
{
    for (size_t i = 0; i < 2 * sizeof(whole); i++) {
        struct image damaged = whole;
        ((uint8_t *)&damaged)[i / 2] ^= i % 2 ? 0xff : 0x01;
        map_image(*state, &damaged, sizeof(damaged));
        struct hst_frame frame = frame_at(*state, 0x40);
        assert_true(hst_utf8_valid(frame.function) && hst_utf8_valid(frame.build_id));
    }
}

static void past_64_mib_a_table_is_not_read_and_no_more_symbols_are_kept(void **state)
{
    struct fixture *fixture = *state;
    struct image large = whole;
    large.sections[1].sh_size =
        64 * HST_MIB / sizeof(Elf64_Sym) * sizeof(Elf64_Sym) + sizeof(Elf64_Sym);
    map_image(fixture, &large, 65 * HST_MIB);
    assert_string_equal(frame_at(fixture, 0x40).function, "");

    map_image(fixture, &whole, sizeof(whole));
    fixture->modules.symbol_bytes = 64 * HST_MIB; /* As if other files had taken them. */
    assert_string_equal(frame_at(fixture, 0).function, "");
}

static void a_name_is_cut_at_4095_bytes(void **state)
{
    struct fixture *fixture = *state;
    char name[5000];
    memset(name, 'n', sizeof(name));
    struct image image = whole;
    image.sections[3].sh_offset = sizeof(image);
    image.sections[3].sh_size = sizeof(name) + 1;
    map_image(fixture, &image, sizeof(image) + sizeof(name) + 1);
    assert_int_equal(pwrite(fixture->fd, name, sizeof(name), sizeof(image)), sizeof(name));
    name[4095] = '\0';
    assert_string_equal(frame_at(fixture, 0).function, name);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_function_covers_its_own_bytes_and_no_more, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_stripped_file_gives_its_exported_names, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(of_aliases_the_plainest_is_used_without_its_version, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_function_that_is_one_jump_names_its_target, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(names_outlive_their_file, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_large_table_of_names_stays_in_its_file, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(another_file_at_the_same_path_is_not_read, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_truncated_file_gives_the_right_name_or_none, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_damaged_file_still_gives_valid_text, set_up, tear_down),
        cmocka_unit_test_setup_teardown(
            past_64_mib_a_table_is_not_read_and_no_more_symbols_are_kept, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_name_is_cut_at_4095_bytes, set_up, tear_down),
    };
    cap_resources(512, 60);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
