/* Every spelling of an event, against a sysfs that is made here. Numbers are from the ABI. */
#include "recorder/sources/pmu/names/kinds.h"
#include "tests/unit/pmu_support.h"

#include <ftw.h>
#include <sys/stat.h>

#define DEVICE "bus/event_source/devices/"
#define CPU "devices/system/cpu/"
#define TRACING "kernel/tracing/events/"

static char sysfs[64];

static void put_file(const char *name, const char *text)
{
    char path[256];
    snprintf(path, sizeof(path), "%s/%s", sysfs, name);
    for (char *slash = path + strlen(sysfs); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    fprintf(file, "%s\n", text);
    fclose(file);
}

static void put_box(const char *name, const char *type, const char *cpus)
{
    const char *const files[][2] = {
        {"type", type},
        {"cpumask", cpus},
        {"format/event", "config:0-7"},
        {"events/reads", "event=0x00"},
        {"events/reads.scale", "6.103515625e-5"},
        {"events/reads.unit", "MiB"},
    };
    for (size_t i = 0; i < HST_LENGTH(files); i++) {
        char path[128];
        snprintf(path, sizeof(path), DEVICE "%s/%s", name, files[i][0]);
        put_file(path, files[i][1]);
    }
}

static int set_up(void **state UNUSED)
{
    snprintf(sysfs, sizeof(sysfs), "/tmp/hindstat-sysfs-XXXXXX");
    assert_non_null(mkdtemp(sysfs));
    put_file(DEVICE "cpu/type", "4");
    put_file(DEVICE "cpu/format/event", "config:0-7,32-35");
    put_file(DEVICE "cpu/format/umask", "config:8-15");
    put_file(DEVICE "cpu/format/edge", "config:18");
    put_file(DEVICE "cpu/format/ldlat", "config1:0-15");
    put_file(DEVICE "cpu/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3");
    put_file(DEVICE "cpu/events/open", "event=1,umask=?");
    return 0;
}

static int tear_down(void **state UNUSED)
{
    return nftw(sysfs, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

/* Each device as "type:config,config1,config2@cpus ", in hexadecimal. */
static void assert_encodes(const char *name, const char *expected)
{
    struct hst_event_code code;
    struct hst_error err;
    struct hst_buffer text = {0};
    if (hst_event_lookup(sysfs, name, &code, &err) < 0)
        fail_msg("%s: %s", name, err.message);
    hst_array_each (device, &code.devices) {
        hst_buffer_printf(&text, "%s%x:%jx", text.size ? " " : "", device->type,
                          (uintmax_t)device->config[0]);
        if (device->config[1] || device->config[2])
            hst_buffer_printf(&text, ",%jx,%jx", (uintmax_t)device->config[1],
                              (uintmax_t)device->config[2]);
        hst_array_each (cpu, &device->cpus)
            hst_buffer_printf(&text, "@%d", *cpu);
    }
    assert_string_equal(hst_buffer_text(&text), expected);
    hst_buffer_free(&text);
    hst_event_code_free(&code);
}

static void assert_refused(const char *name, int code, const char *part)
{
    struct hst_event_code found;
    struct hst_error err;
    assert_int_equal(hst_event_lookup(sysfs, name, &found, &err), code);
    assert_contains(err.message, part);
    hst_event_code_free(&found);
}

static struct perf_event_attr attr_of(const char *name)
{
    struct hst_event_code code;
    struct hst_error err;
    assert_int_equal(hst_event_lookup(sysfs, name, &code, &err), 0);
    hst_event_code_free(&code);
    return code.attr;
}

static void generic_cache_and_raw_names_give_the_kernels_numbers(void **state UNUSED)
{
    /* A cache event is cache | operation << 8 | result << 16. */
    static const char *const cases[][2] = {
        {"cycles", "0:0"},
        {"CPU-Cycles", "0:0"},
        {"branches", "0:4"},
        {"branch-misses:u", "0:5"},
        {"idle-cycles-backend", "0:8"},
        {"task-clock", "1:1"},
        {"faults", "1:2"},
        {"cs", "1:3"},
        {"major-faults", "1:6"},
        {"L1-dcache-loads", "3:0"},
        {"L1-dcache-load-misses", "3:10000"},
        {"l1i-miss", "3:10001"},
        {"LLC-stores", "3:102"},
        {"dTLB-prefetch-misses", "3:10203"},
        {"branch-load-misses", "3:10005"},
        {"node-speculative-read-refs", "3:206"},
        {"r1a8", "4:1a8"},
        {"r0xdeadbeef00:k", "4:deadbeef00"},
    };
    for (size_t i = 0; i < HST_LENGTH(cases); i++)
        assert_encodes(cases[i][0], cases[i][1]);
}

static void modifiers_set_their_bits(void **state UNUSED)
{
    struct perf_event_attr attr = attr_of("cycles");
    assert_false(attr.exclude_user || attr.exclude_kernel || attr.exclude_hv || attr.precise_ip);
    attr = attr_of("cycles:u");
    assert_true(!attr.exclude_user && attr.exclude_kernel && attr.exclude_hv);
    attr = attr_of("cpu/event=1/kh");
    assert_true(attr.exclude_user && !attr.exclude_kernel && !attr.exclude_hv);
    attr = attr_of("cycles:ppHID");
    assert_true(attr.precise_ip == 2 && attr.exclude_guest && !attr.exclude_host);
    assert_true(attr.exclude_idle && attr.pinned && !attr.exclusive && !attr.exclude_kernel);
    attr = attr_of("cycles:PGe");
    assert_true(attr.precise_ip == 3 && attr.exclude_host && attr.exclusive);
}

static void terms_go_to_the_bits_that_sysfs_names(void **state UNUSED)
{
    assert_encodes("cpu/event=0x3c,umask=2,edge/", "4:4023c");
    assert_encodes("cpu/event=0x1c2/u", "4:1000000c2");
    assert_encodes("cpu/config=0x10, config2=010/", "4:10,0,a");
    assert_encodes("cpu/r1a8/", "4:1a8");
    assert_encodes("cpu/mem-loads/", "4:1cd,3,0");
    assert_encodes("cpu/MEM-LOADS,ldlat=30/", "4:1cd,1e,0");
    assert_encodes("mem-loads:u", "4:1cd,3,0");
    assert_encodes("mem-loads/ldlat=30/", "4:1cd,1e,0");
    assert_encodes("cpu/open,umask=2/", "4:201");
    assert_encodes("cpu/instructions/", "0:1");
    assert_refused("cpu/open/", HST_EINVAL, "add umask=N");
    assert_refused("cpu/umask=0x100/", HST_EINVAL, "8 bits");
    assert_refused("cpu/umask=-1/", HST_EINVAL, "needs a number");
    assert_refused("cpu/umsak=1/", HST_EINVAL, "did you mean 'umask'");
    assert_refused("cpu/mem-lods/", HST_EINVAL, "did you mean 'mem-loads'");
    assert_refused("cpu/event=1", HST_EINVAL, "last '/'");
}

static void terms_choose_the_period_and_the_branches(void **state UNUSED)
{
    struct perf_event_attr attr = attr_of("cycles/period=1000,max-stack=8/u");
    assert_true(!attr.freq && attr.sample_period == 1000 && attr.sample_max_stack == 8);
    attr = attr_of("cpu/event=1,freq=50,branch_type=any_call+any_ret+u/");
    assert_true(attr.freq && attr.sample_freq == 50);
    assert_int_equal(attr.branch_sample_type, 1 << 4 | 1 << 5 | 1 << 0);
    assert_int_equal(attr_of("cycles/branch_type=k/").branch_sample_type, 1 << 3 | 1 << 1);
    assert_refused("cycles/period=0/", HST_EINVAL, "from 1");
    assert_refused("cycles/branch_type=cnod/", HST_EINVAL, "'cond'");
}

static void a_breakpoint_has_an_address_a_length_and_an_access(void **state UNUSED)
{
    assert_encodes("mem:0x1000", "5:0,1000,4");
    assert_encodes("mem:4096/8:w:u", "5:0,1000,8");
    assert_encodes("mem:0x1000/2:w/period=5/", "5:0,1000,2");
    assert_int_equal(attr_of("mem:0x1000").bp_type, 3);
    assert_int_equal(attr_of("mem:0x1000/8:w:u").bp_type, 2);
    assert_int_equal(attr_of("mem:0x1000:x").bp_type, 4);
}

static void a_tracepoint_comes_from_tracefs_if_that_is_there(void **state UNUSED)
{
    assert_refused("sched:sched_switch", HST_ESTATE, "mount -t tracefs");
    put_file(TRACING "sched/sched_switch/id", "316");
    put_file(TRACING "sched/sched_switch/format", "\tfield:long id;\toffset:16;\tsize:8;");
    assert_encodes("sched:sched_switch", "2:13c");
    assert_encodes("sched:sched_switch/period=3/k", "2:13c");
    assert_refused("sched:sched_swich", HST_EINVAL, "did you mean 'sched:sched_switch'");
    assert_int_equal(hst_tracepoint_offset(sysfs, "sched:sched_switch", "long id"), 16);
}

static void a_glob_of_tracepoints_is_expanded_up_to_the_limit(void **state UNUSED)
{
    for (int i = 0; i < 70; i++) {
        char name[64];
        snprintf(name, sizeof(name), TRACING "made/up_%d/id", i);
        put_file(name, "65000");
    }
    struct recording recording = record_with(
        (struct hst_pmu_options){.events = "made:up_61:k,made:up_6?:k,made:*", .sysfs = sysfs});
    assert_int_equal(recording.declared.series.count, 11);
    assert_non_null(series_of(&recording, "made:up_69:k"));
    assert_contains(series_of(&recording, "made:*")->detail, "matches 70 tracepoints");
    finish(&recording);
}

static void an_uncore_name_covers_its_family_and_no_other(void **state UNUSED)
{
    put_box("uncore_imc_0", "16", "0,8");
    put_box("uncore_imc_1", "17", "0,8");
    put_box("uncore_imc_free_running_0", "18", "0");
    put_box("hisi_sccl1_ddrc0", "32", "0");
    put_box("hisi_sccl1_ddrc1", "33", "0");
    put_box("hisi_sccl3_ddrc0", "34", "24");
    assert_encodes("imc/event=4/", "10:4@0@8 11:4@0@8");
    assert_encodes("uncore_imc/reads/", "10:0@0@8 11:0@0@8");
    assert_encodes("uncore_imc_1/reads/", "11:0@0@8");
    assert_encodes("hisi_sccl1_ddrc/reads/", "20:0@0 21:0@0");
    assert_encodes("hisi_sccl*_ddrc0/reads/", "20:0@0 22:0@24");
    assert_refused("*/event=1/", HST_EINVAL, "both core and uncore");
}

static void a_generic_event_opens_on_each_kind_of_core(void **state UNUSED)
{
    put_file(DEVICE "cpu_core/type", "4");
    put_file(DEVICE "cpu_core/cpus", "0-1");
    assert_encodes("instructions", "0:1");
    put_file(DEVICE "cpu_atom/type", "10");
    put_file(DEVICE "cpu_atom/cpus", "2");
    assert_encodes("instructions", "0:a00000001@2 0:400000001@0@1");
    assert_encodes("cpu_atom/instructions/", "0:a00000001@2");
    assert_encodes("faults", "1:2");
}

static void a_vendors_name_comes_from_libpfm4(void **state UNUSED)
{
#ifndef __x86_64__
    skip_because("libpfm4 has Intel's tables only on x86");
#endif
    if (!hst_vendor_is_there())
        skip_because("libpfm4 was not found");
    /* Intel's manual: event 0xd1 with unit mask 0x20, and event 0xc0. */
    struct hst_event_code code;
    struct hst_error err;
    assert_int_equal(hst_event_lookup(sysfs, "mem_load_retired.l3_miss:u", &code, &err), 0);
    assert_int_equal(code.devices.items[0].type, PERF_TYPE_RAW);
    assert_int_equal(code.devices.items[0].config[0] & 0xffff, 0x20d1);
    assert_true(code.attr.exclude_kernel && !code.attr.exclude_user);
    hst_event_code_free(&code);
    assert_encodes("skl::INST_RETIRED:ANY_P", "4:c0");
    assert_refused("mem_load_retired.nothing", HST_EINVAL, "libpfm4 refuses it");
}

/* The boxes are of the software type, and their event 0 is cpu-clock, so they really count. */
static void each_box_of_an_uncore_event_is_counted_once(void **state UNUSED)
{
    put_box("uncore_imc_0", "1", "0");
    put_box("uncore_imc_1", "1", "0");
    put_box("uncore_imc_2", "1", "0");
    put_file(CPU "cpu0/topology/physical_package_id", "5");
    int64_t before_ns = hst_monotonic_ns();
    struct recording recording = record_with(
        (struct hst_pmu_options){.events = "imc/reads/", .target.cpus = "all", .sysfs = sysfs});
    const struct hst_series *series = series_of(&recording, "imc/reads/");
    if (strcmp(series->status, "ok") != 0) {
        finish(&recording);
        skip_because("this user may not count on CPUs");
    }
    hst_sleep_ns(50 * HST_MS);
    collect(&recording);
    assert_int_equal(recording.rows.pmu_counts.count, 1);
    assert_in_range(row_of(&recording, "imc/reads/")->value, HST_MS * 49 * 3,
                    3 * (hst_monotonic_ns() - before_ns) * 101 / 100);
    assert_string_equal(series->labels, "{\"scale\":\"6.103515625e-5\",\"socket\":\"5\"}");
    assert_string_equal(series->unit, "MiB");
    finish(&recording);
}

static void a_cpu_is_labelled_with_its_core_socket_and_node(void **state UNUSED)
{
    need_event("faults");
    put_file(CPU "online", "0");
    put_file(CPU "cpu0/topology/thread_siblings_list", "0,64");
    put_file(CPU "cpu0/topology/physical_package_id", "1");
    put_file(CPU "cpu0/node3/cpulist", "0");
    struct recording recording = record_with((struct hst_pmu_options){
        .events = "faults", .per = "cpu", .labels = "a=b", .sysfs = sysfs});
    assert_string_equal(
        series_of(&recording, "faults")->labels,
        "{\"a\":\"b\",\"core\":\"0\",\"cpu\":\"0\",\"numa\":\"3\",\"socket\":\"1\"}");
    finish(&recording);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    setenv("LIBPFM_FORCE_PMU", "skl", 1);
    const struct CMUnitTest tests[] = {
        TEST(generic_cache_and_raw_names_give_the_kernels_numbers),
        TEST(modifiers_set_their_bits),
        TEST(terms_go_to_the_bits_that_sysfs_names),
        TEST(terms_choose_the_period_and_the_branches),
        TEST(a_breakpoint_has_an_address_a_length_and_an_access),
        TEST(a_tracepoint_comes_from_tracefs_if_that_is_there),
        TEST(a_glob_of_tracepoints_is_expanded_up_to_the_limit),
        TEST(an_uncore_name_covers_its_family_and_no_other),
        TEST(a_generic_event_opens_on_each_kind_of_core),
        TEST(a_vendors_name_comes_from_libpfm4),
        TEST(each_box_of_an_uncore_event_is_counted_once),
        TEST(a_cpu_is_labelled_with_its_core_socket_and_node),
    };
    cap_resources(512, 60);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
