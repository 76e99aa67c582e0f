/*
 * A toy chip at 1.8 GHz, traced in its own cycles. Each core has a DMA pipe that loads tiles
 * through a cache, and a cube pipe that multiplies them. Before each layer the simulator tries two
 * ways of dealing out the tiles, rolls both trials back, and runs the faster one.
 *
 *     hindstat-simulator-example && hindstat latency && hindstat queues
 */
#include <hindstat/trace.h>

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum { CORES = 4, LAYERS = 12, TILES = 24, BANKS = 4 };
enum { HIT_CYCLES = 60, MISS_CYCLES = 900, DISPATCH_CYCLES = 40 };
enum policy { IN_TURN, FIRST_FREE };

struct core {
    hst_track *dma, *cube;
    uint64_t dma_free, cube_free; /* The cycle at which each pipe can take more work. */
    int cached_bank;
};

/* Copying this is a checkpoint. */
struct chip {
    hst_tracer *tracer;
    hst_track *scheduler;
    struct core cores[CORES];
    uint64_t now;
};

static int64_t check(int64_t result)
{
    if (result >= 0)
        return result;
    fprintf(stderr, "simulator: %s\n", hst_last_error());
    exit(1);
}

static uint64_t later(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static struct chip build_chip(void)
{
    struct hst_tracer_options options = {.size = sizeof(options), .period_ns = 10000};
    struct chip chip = {.tracer = hst_tracer_open("toy-chip", 1800000000, &options)};
    hst_process *control = hst_tracer_add_process(chip.tracer, "control", 0);
    chip.scheduler = hst_process_add_track(control, "scheduler", NULL, 0);
    for (int i = 0; i < CORES; i++) {
        char name[24];
        snprintf(name, sizeof(name), "core %d", i);
        hst_process *core = hst_tracer_add_process(chip.tracer, name, 1 + i);
        chip.cores[i].dma = hst_process_add_track(core, "load", "dma", 0);
        chip.cores[i].cube = hst_process_add_track(core, "multiply", "cube", 1);
        chip.cores[i].cached_bank = -1;
    }
    return chip;
}

static struct core *choose_core(struct chip *chip, enum policy policy, int tile)
{
    struct core *chosen = &chip->cores[tile % CORES];
    for (int i = 0; policy == FIRST_FREE && i < CORES; i++)
        if (chip->cores[i].cube_free < chosen->cube_free)
            chosen = &chip->cores[i];
    return chosen;
}

/* Returns the cycle at which the tile is done. */
static uint64_t run_tile(struct chip *chip, struct core *core, int layer, int tile)
{
    int bank = tile % BANKS;
    bool hits = core->cached_bank == bank;
    core->cached_bank = bank;
    uint64_t start = later(chip->now, core->dma_free);
    core->dma_free = start + (hits ? HIT_CYCLES : MISS_CYCLES);
    check(hst_track_count(core->dma, "l1", start, hits ? HST_COUNT_HIT : HST_COUNT_MISS, 1));
    const char *const colored[] = {"color", hits ? "good" : "bad", NULL};
    int64_t load =
        check(hst_track_span(core->dma, "load", start, core->dma_free, HST_NO_TASK, colored));
    check(hst_track_count(core->cube, "loaded", core->dma_free, HST_COUNT_PUSH, 1));

    start = later(core->dma_free, core->cube_free);
    core->cube_free = start + 500 + (tile % CORES == 0 ? 300U * (unsigned)(layer % 4) : 0);
    check(hst_track_count(core->cube, "loaded", start, HST_COUNT_POP, 1));
    char hint[32];
    snprintf(hint, sizeof(hint), "layer %d, tile %d", layer, tile);
    uint64_t task = (uint64_t)layer * TILES + (uint64_t)tile;
    int64_t multiply = check(hst_track_span(core->cube, "matmul", start, core->cube_free, task,
                                            (const char *const[]){"hint", hint, NULL}));
    check(hst_tracer_flow(chip->tracer, "tile", load, multiply));
    if (layer > 0 && tile == 0)
        check(hst_tracer_flow_tasks(chip->tracer, "depends", task - 1, task));
    return core->cube_free;
}

static void run_layer(struct chip *chip, int layer, enum policy policy)
{
    uint64_t done = ++chip->now; /* A rollback keeps what happened at its very tick. */
    const char *const hint[] = {"hint", policy == IN_TURN ? "in turn" : "first free", NULL};
    check(hst_track_begin(chip->scheduler, "layer", chip->now, HST_NO_TASK, hint));
    check(hst_track_count(chip->scheduler, "ready", chip->now, HST_COUNT_PUSH, TILES));
    for (int tile = 0; tile < TILES; tile++) {
        check(hst_track_begin(chip->scheduler, "dispatch", chip->now, HST_NO_TASK, NULL));
        chip->now += DISPATCH_CYCLES;
        check(hst_track_end(chip->scheduler, chip->now));
        check(hst_track_count(chip->scheduler, "ready", chip->now, HST_COUNT_POP, 1));
        done = later(done, run_tile(chip, choose_core(chip, policy, tile), layer, tile));
    }
    chip->now = done;
    check(hst_track_instant(chip->scheduler, "barrier", done, NULL));
    check(hst_track_end(chip->scheduler, done));
}

static uint64_t try_layer(const struct chip *checkpoint, int layer, enum policy policy)
{
    struct chip trial = *checkpoint;
    run_layer(&trial, layer, policy);
    check(hst_tracer_rollback(checkpoint->tracer, checkpoint->now));
    return trial.now;
}

int main(void)
{
    struct chip chip = build_chip();
    for (int layer = 0; layer < LAYERS; layer++) {
        bool in_turn = try_layer(&chip, layer, IN_TURN) <= try_layer(&chip, layer, FIRST_FREE);
        run_layer(&chip, layer, in_turn ? IN_TURN : FIRST_FREE);
    }
    check(hst_tracer_close(chip.tracer));
    printf("%d layers of %d tiles took %" PRIu64 " cycles\n", LAYERS, TILES, chip.now);
    return 0;
}
