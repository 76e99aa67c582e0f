-- The views at the end are the public interface. The tables are ours, and a later migration may
-- change them.
--
-- (1) A slice is a range of one run's periods: one period in tier 0, and those of a minute, an
--     hour, six hours or a day in tiers 1 to 4. Every row of data belongs to a slice, and never
--     changes.
-- (2) Data is keyed (tier, slice, ...). Slice keys only grow, so each commit appends to its tier,
--     however many processes write, and a tier's oldest data lies together.
-- (3) `series` in a row of data is a number local to the run; run_series says what it means.
-- (4) A rollup is covered by slices of the tier below it, or has no finer slice inside it.
-- (5) Times are nanoseconds since the epoch. Ids of calls are unsigned, and stored as their bits.
-- (6) A slice with no run, and a hidden run, are on their way in or out. No reader sees them.
-- (7) The key of a run or a slice is never used again. So what an older writer leaves behind in a
--     table that it does not know belongs to nothing.

-- A row for each migration. To read or write the store, a release must know the highest version
-- that the column names.
CREATE TABLE format_versions (
    version INTEGER PRIMARY KEY,
    oldest_reader INTEGER NOT NULL,
    oldest_writer INTEGER NOT NULL
) STRICT;

INSERT INTO format_versions VALUES (1, 1, 1);

-- One row: the store's identity and cap, and how far upkeep has got.
CREATE TABLE store_settings (
    id TEXT NOT NULL,
    max_bytes INTEGER NOT NULL,
    -- The rollup that is partly written, the table that it has reached, and the last key there.
    rollup_run INTEGER,
    rollup_slice INTEGER,
    rollup_table INTEGER,
    rollup_key1 INTEGER,
    rollup_key2 INTEGER,
    rollup_key3 INTEGER,
    -- Stacks and functions last sampled before this hour are deleted, from these keys down.
    swept_hour INTEGER,
    sweep_stack INTEGER NOT NULL DEFAULT 0,
    sweep_function INTEGER NOT NULL DEFAULT 0
) STRICT;

-- What the cap is divided among: 0 traces, 1 fine periods, 2 minutes, 3 hours, 4 days,
-- 5 incidents and 6 names. 7 is imports, which lie outside it. Sizes are estimates, and always
-- add up.
CREATE TABLE shares (
    share INTEGER PRIMARY KEY,
    keep_ns INTEGER, -- NULL: for as long as there is room.
    bytes INTEGER NOT NULL DEFAULT 0,
    expired_bytes INTEGER NOT NULL DEFAULT 0, -- Dropped for their age.
    evicted_bytes INTEGER NOT NULL DEFAULT 0, -- Dropped for the cap.
    dropped_until_ns INTEGER
) STRICT;

INSERT INTO shares (share, keep_ns) VALUES
    (0, NULL), (1, 2 * 86400e9), (2, 14 * 86400e9), (3, 400 * 86400e9), (4, NULL), (5, NULL),
    (6, NULL), (7, NULL);

CREATE TABLE run_rows (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    node TEXT NOT NULL,
    pid INTEGER NOT NULL,
    program TEXT NOT NULL,
    labels TEXT NOT NULL,
    live_dir TEXT, -- Where its segment lies.
    period_ns INTEGER NOT NULL,
    from_outside INTEGER NOT NULL, -- Another process recorded it, by watching.
    -- While such a run is running, a rollback may delete its rows: nothing may copy or fold them.
    caller_timed INTEGER NOT NULL DEFAULT 0,
    start_ns INTEGER NOT NULL,
    -- These advance in the transaction that stores a snapshot.
    state TEXT NOT NULL,
    end_ns INTEGER NOT NULL,
    last_period INTEGER NOT NULL,
    last_sequence INTEGER NOT NULL, -- Of its snapshots, of which a period may have several.
    last_block INTEGER NOT NULL,
    last_incident INTEGER NOT NULL,
    clock_went_back INTEGER NOT NULL DEFAULT 0, -- A period starts before the one that it follows.
    is_partial INTEGER NOT NULL DEFAULT 0, -- It was copied with periods left out.
    is_hidden INTEGER NOT NULL DEFAULT 0,
    evicted_events INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE INDEX empty_runs ON run_rows (start_ns) WHERE last_period = 0;

-- What upkeep has yet to do to a run: 0 remove it, 1 roll it up, 2 delete its ended series.
CREATE TABLE chores (
    chore INTEGER NOT NULL,
    run INTEGER NOT NULL REFERENCES run_rows,
    PRIMARY KEY (chore, run)
) STRICT, WITHOUT ROWID;

CREATE TABLE run_endings (
    run INTEGER PRIMARY KEY REFERENCES run_rows,
    exit_status INTEGER,
    signal INTEGER,
    oom_kills INTEGER,
    rss_bytes INTEGER,
    cgroup_bytes INTEGER,
    cgroup_limit_bytes INTEGER,
    recovered_ns INTEGER,
    damage TEXT -- What its segment could not give.
) STRICT;

CREATE TABLE series_names (
    key INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    labels TEXT NOT NULL,
    type TEXT NOT NULL,
    kind TEXT NOT NULL, -- Empty unless the type is op.
    unit TEXT,
    help TEXT,
    uses INTEGER NOT NULL DEFAULT 0, -- By rows of run_series.
    UNIQUE (name, labels, type, kind)
) STRICT;

-- One lifetime of a series in a run. Within it, a period with no row means zero.
CREATE TABLE run_series (
    run INTEGER NOT NULL REFERENCES run_rows,
    series INTEGER NOT NULL,
    name INTEGER NOT NULL REFERENCES series_names,
    first_period INTEGER NOT NULL,
    last_period INTEGER, -- NULL: to the end of the run.
    status TEXT, -- Of a PMU event.
    detail TEXT, -- The reason for that.
    -- Where it begins and ends within a rollup, by the clock of slices.elapsed_ns.
    first_elapsed_ns INTEGER NOT NULL DEFAULT 0,
    last_elapsed_ns INTEGER,
    PRIMARY KEY (run, series)
) STRICT, WITHOUT ROWID;

-- A counter's total after `period`, for when the rows that led to it are gone.
CREATE TABLE past_totals (
    run INTEGER NOT NULL REFERENCES run_rows,
    series INTEGER NOT NULL,
    period INTEGER NOT NULL,
    generation INTEGER NOT NULL,
    total INTEGER NOT NULL,
    PRIMARY KEY (run, series)
) STRICT, WITHOUT ROWID;

CREATE TABLE thread_names (
    run INTEGER NOT NULL REFERENCES run_rows,
    tid INTEGER NOT NULL,
    name TEXT NOT NULL,
    PRIMARY KEY (run, tid)
) STRICT, WITHOUT ROWID;

-- The processes and tracks of a run that was imported or timed by its caller. The tid of each of
-- its events is a track's number. `pid` and `tid` are as the source spells them.
CREATE TABLE virtual_processes (
    run INTEGER NOT NULL REFERENCES run_rows,
    number INTEGER NOT NULL,
    pid TEXT,
    name TEXT,
    sort_order INTEGER,
    PRIMARY KEY (run, number)
) STRICT, WITHOUT ROWID;

CREATE TABLE virtual_tracks (
    run INTEGER NOT NULL REFERENCES run_rows,
    number INTEGER NOT NULL,
    process INTEGER NOT NULL,
    tid TEXT,
    name TEXT,
    class TEXT,
    sort_order INTEGER,
    PRIMARY KEY (run, number)
) STRICT, WITHOUT ROWID;

CREATE TABLE slices (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    run INTEGER REFERENCES run_rows,
    tier INTEGER NOT NULL,
    period INTEGER NOT NULL,
    last_period INTEGER NOT NULL,
    generation INTEGER NOT NULL,
    start_ns INTEGER NOT NULL,
    end_ns INTEGER NOT NULL,
    duration_ns INTEGER NOT NULL, -- By a monotonic clock.
    elapsed_ns INTEGER NOT NULL, -- The durations of the run's periods before it.
    is_inexact INTEGER NOT NULL DEFAULT 0, -- A sum saturated, or a damaged row was left out.
    share INTEGER NOT NULL,
    bytes INTEGER NOT NULL DEFAULT 0,
    UNIQUE (run, tier, period)
) STRICT;

CREATE INDEX slices_by_time ON slices (run, tier, start_ns);
CREATE INDEX slices_by_age ON slices (share, start_ns) WHERE share < 7 AND run NOT NULL;

CREATE TABLE counter_rows (
    tier INTEGER NOT NULL,
    slice INTEGER NOT NULL REFERENCES slices,
    series INTEGER NOT NULL,
    delta INTEGER NOT NULL,
    total INTEGER NOT NULL,
    PRIMARY KEY (tier, slice, series)
) STRICT, WITHOUT ROWID;

CREATE TABLE gauge_rows (
    tier INTEGER NOT NULL,
    slice INTEGER NOT NULL REFERENCES slices,
    series INTEGER NOT NULL,
    last REAL NOT NULL,
    min REAL NOT NULL,
    mean REAL NOT NULL,
    max REAL NOT NULL,
    weight_ns INTEGER NOT NULL, -- The time over which the mean was taken.
    last_age_ns INTEGER NOT NULL DEFAULT 0, -- From the end of its last period to that of a rollup.
    PRIMARY KEY (tier, slice, series)
) STRICT, WITHOUT ROWID;

CREATE TABLE op_rows (
    tier INTEGER NOT NULL,
    slice INTEGER NOT NULL REFERENCES slices,
    series INTEGER NOT NULL,
    outcome INTEGER NOT NULL, -- ok, fail, timeout, full, empty
    calls INTEGER NOT NULL,
    count INTEGER NOT NULL, -- Of those that were timed, as is all that follows.
    total_ns INTEGER,
    min_ns INTEGER,
    max_ns INTEGER,
    -- The slowest calls. Each ended `at` nanoseconds after the slice's start_ns.
    slow1_ns INTEGER,
    slow1_at INTEGER,
    slow1_id INTEGER,
    slow2_ns INTEGER,
    slow2_at INTEGER,
    slow2_id INTEGER,
    slow3_ns INTEGER,
    slow3_at INTEGER,
    slow3_id INTEGER,
    histogram BLOB,
    PRIMARY KEY (tier, slice, series, outcome)
) STRICT, WITHOUT ROWID;

CREATE TABLE pmu_rows (
    tier INTEGER NOT NULL,
    slice INTEGER NOT NULL REFERENCES slices,
    series INTEGER NOT NULL,
    value INTEGER NOT NULL,
    enabled_ns INTEGER NOT NULL,
    running_ns INTEGER NOT NULL,
    -- In a rollup: what scaling each period adds to `value`, and the time of those that never ran.
    scaled_extra REAL,
    unmeasured_ns INTEGER,
    PRIMARY KEY (tier, slice, series)
) STRICT, WITHOUT ROWID;

CREATE TABLE modules (
    key INTEGER PRIMARY KEY,
    path TEXT NOT NULL,
    build_id TEXT NOT NULL,
    UNIQUE (path, build_id)
) STRICT;

CREATE TABLE functions (
    key INTEGER PRIMARY KEY,
    module INTEGER NOT NULL REFERENCES modules,
    name TEXT NOT NULL,
    last_hour INTEGER, -- As for a stack.
    UNIQUE (module, name)
) STRICT;

-- A function, called from an address in the innermost function of another stack.
CREATE TABLE stacks (
    key INTEGER PRIMARY KEY,
    caller INTEGER NOT NULL, -- A lower key, or 0 for none.
    address INTEGER NOT NULL,
    function INTEGER NOT NULL REFERENCES functions,
    last_hour INTEGER, -- Since the epoch, when it was last sampled. NULL if an import has it.
    UNIQUE (caller, address, function)
) STRICT;

CREATE TABLE sample_rows (
    tier INTEGER NOT NULL,
    slice INTEGER NOT NULL REFERENCES slices,
    series INTEGER NOT NULL,
    tid INTEGER NOT NULL,
    stack INTEGER NOT NULL REFERENCES stacks,
    samples INTEGER NOT NULL,
    weight INTEGER NOT NULL,
    hits BLOB NOT NULL, -- How the weight divides among the addresses of the innermost function.
    PRIMARY KEY (tier, slice, series, tid, stack)
) STRICT, WITHOUT ROWID;

-- The spans that were open at the end of a fine slice.
CREATE TABLE open_span_rows (
    slice INTEGER NOT NULL REFERENCES slices,
    number INTEGER NOT NULL,
    series INTEGER NOT NULL,
    tid INTEGER NOT NULL,
    depth INTEGER, -- NULL for an async span.
    age_ns INTEGER NOT NULL,
    id INTEGER,
    PRIMARY KEY (slice, number)
) STRICT, WITHOUT ROWID;

-- Blocks and incidents name a period, not a slice: they are stored while it is still open.
CREATE TABLE trace_blocks (
    key INTEGER PRIMARY KEY,
    run INTEGER NOT NULL REFERENCES run_rows,
    number INTEGER NOT NULL,
    period INTEGER NOT NULL,
    first_ns INTEGER NOT NULL,
    last_ns INTEGER NOT NULL,
    events INTEGER NOT NULL,
    share INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    data BLOB NOT NULL,
    UNIQUE (run, number)
) STRICT;

CREATE INDEX trace_blocks_by_time ON trace_blocks (run, last_ns, first_ns);
CREATE INDEX trace_blocks_by_age ON trace_blocks (share, last_ns) WHERE share < 7;

CREATE TABLE incident_rows (
    run INTEGER NOT NULL REFERENCES run_rows,
    number INTEGER NOT NULL,
    period INTEGER NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    time_ns INTEGER NOT NULL,
    tid INTEGER NOT NULL,
    duration_ns INTEGER,
    id INTEGER,
    -- The trace of this time is kept for it.
    pin_from_ns INTEGER NOT NULL,
    pin_to_ns INTEGER NOT NULL,
    PRIMARY KEY (run, number)
) STRICT, WITHOUT ROWID;

CREATE INDEX incidents_by_pin ON incident_rows (run, pin_to_ns);

-- Each moment once, at the finest resolution that is kept; see (4). Not public.
CREATE VIEW finest_slices AS
SELECT r.node, r.pid, r.id AS run, s.period, s.last_period, s.generation, s.start_ns, s.end_ns,
       s.key AS slice, s.tier, s.run AS run_key
FROM slices s JOIN run_rows r ON r.key = s.run AND NOT r.is_hidden
WHERE s.tier = 0 OR NOT EXISTS (
    SELECT 1 FROM slices finer
    WHERE finer.run = s.run AND finer.tier IN (0, 1, 2, 3) AND finer.tier < s.tier
      AND finer.period BETWEEN s.period AND s.last_period);

CREATE VIEW runs AS
SELECT r.node, r.pid, r.id AS run, r.program, r.labels, r.start_ns, r.end_ns, r.state,
       e.exit_status, e.signal
FROM run_rows r LEFT JOIN run_endings e ON e.run = r.key WHERE NOT r.is_hidden;

CREATE VIEW counters AS
SELECT s.node, s.pid, s.run, s.period, s.last_period, s.generation, s.start_ns, s.end_ns,
       n.name, n.labels, d.delta, d.total
FROM finest_slices s
CROSS JOIN counter_rows d ON d.tier = s.tier AND d.slice = s.slice
JOIN run_series rs ON rs.run = s.run_key AND rs.series = d.series
JOIN series_names n ON n.key = rs.name;

CREATE VIEW gauges AS
SELECT s.node, s.pid, s.run, s.period, s.last_period, s.generation, s.start_ns, s.end_ns,
       n.name, n.labels, d.last, d.min, d.mean, d.max
FROM finest_slices s
CROSS JOIN gauge_rows d ON d.tier = s.tier AND d.slice = s.slice
JOIN run_series rs ON rs.run = s.run_key AND rs.series = d.series
JOIN series_names n ON n.key = rs.name;

CREATE VIEW ops AS
SELECT s.node, s.pid, s.run, s.period, s.last_period, s.generation, s.start_ns, s.end_ns,
       n.name, n.labels, n.kind,
       CASE d.outcome WHEN 0 THEN 'ok' WHEN 1 THEN 'fail' WHEN 2 THEN 'timeout'
                      WHEN 3 THEN 'full' WHEN 4 THEN 'empty' END AS outcome,
       d.calls, d.count, d.total_ns, d.min_ns, d.max_ns, d.histogram
FROM finest_slices s
CROSS JOIN op_rows d ON d.tier = s.tier AND d.slice = s.slice
JOIN run_series rs ON rs.run = s.run_key AND rs.series = d.series
JOIN series_names n ON n.key = rs.name;

CREATE VIEW pmu_counts AS
SELECT s.node, s.pid, s.run, s.period, s.last_period, s.generation, s.start_ns, s.end_ns,
       n.name, d.value, d.enabled_ns, d.running_ns, n.labels
FROM finest_slices s
CROSS JOIN pmu_rows d ON d.tier = s.tier AND d.slice = s.slice
JOIN run_series rs ON rs.run = s.run_key AND rs.series = d.series
JOIN series_names n ON n.key = rs.name;

CREATE VIEW pmu_samples AS
SELECT s.node, s.pid, s.run, s.period, s.last_period, s.generation, s.start_ns, s.end_ns,
       d.tid, n.name,
       (WITH RECURSIVE outward(next, text) AS (
            SELECT d.stack, ''
            UNION ALL
            SELECT k.caller, ';' || iif(f.name = '', '[unknown]', f.name) || text
            FROM outward CROSS JOIN stacks k ON k.key = next AND k.caller < k.key
            CROSS JOIN functions f ON f.key = k.function)
        SELECT substr(text, 2) FROM outward WHERE next = 0) AS stack,
       d.weight
FROM finest_slices s
CROSS JOIN sample_rows d ON d.tier = s.tier AND d.slice = s.slice
JOIN run_series rs ON rs.run = s.run_key AND rs.series = d.series
JOIN series_names n ON n.key = rs.name;
