-- complain if script is sourced in psql, rather than via CREATE EXTENSION
\echo Use "CREATE EXTENSION spinstress" to load this file. \quit

-- Every function written here pins its search_path and names the extension's
-- schema in full.  Those whose names start with an underscore are internal.


--
-- One run
--

CREATE TYPE spinstress_result AS (
    strategy text,
    workers int,
    elapsed_ms float8,
    spins bigint,
    sleeps bigint,
    acquisitions bigint,
    contended bigint,
    ns_per_op float8,
    cpu_ms float8,
    voluntary_switches bigint,
    involuntary_switches bigint,
    fairness float8,
    overlap float8,
    lost_updates bigint,
    wait_p50_ns float8,
    wait_p99_ns float8,
    wait_p999_ns float8,
    wait_max_ns float8,
    workload text,
    started_at timestamptz,
    warnings text[]
);
COMMENT ON TYPE spinstress_result IS 'what one run measured';

CREATE FUNCTION spinstress_run(
    workers int, iters bigint DEFAULT NULL, strategy text DEFAULT 'postgres',
    workload text DEFAULT '', duration interval DEFAULT NULL)
RETURNS spinstress_result
AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION spinstress_run IS 'hammer a lock from background workers, once';

CREATE FUNCTION spinstress_last_workers()
RETURNS TABLE (
    worker int, pid int, cpu int, start_ms float8, elapsed_ms float8,
    spins bigint, sleeps bigint, acquisitions bigint, contended bigint,
    cpu_ms float8, voluntary_switches bigint, involuntary_switches bigint,
    minor_faults bigint, major_faults bigint, hold_ns float8, think_ns float8,
    samples bigint, wait_max_ns float8)
AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION spinstress_last_workers IS 'each worker of this connection''s last run';

CREATE FUNCTION spinstress_last_histogram()
RETURNS TABLE (low_ns float8, high_ns float8, count bigint)
AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION spinstress_last_histogram IS 'the wait times of this connection''s last run';

CREATE FUNCTION spinstress_strategies()
RETURNS TABLE (name text, available boolean, reason text, description text, expands_to text)
AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL SAFE;
COMMENT ON FUNCTION spinstress_strategies IS 'every strategy, and whether it can run here';

CREATE FUNCTION spinstress_options()
RETURNS TABLE (
    name text, kind text, default_value text, valid_values text,
    description text, strategies text[])
AS 'MODULE_PATHNAME' LANGUAGE C STABLE PARALLEL SAFE;
COMMENT ON FUNCTION spinstress_options IS 'every option of strategies and workloads';


--
-- The machine and the server
--

CREATE FUNCTION spinstress_machine()
RETURNS TABLE (name text, value text)
AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION spinstress_machine IS 'facts about the hardware, the kernel and the server';

CREATE FUNCTION spinstress_delays()
RETURNS TABLE (name text, ns float8)
AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION spinstress_delays IS 'what each way of waiting really takes here';

CREATE FUNCTION spinstress_profile(duration interval)
RETURNS TABLE (type text, event text, samples bigint, share float8, avg_waiting float8)
AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION spinstress_profile IS 'where the live server waits, most frequent first';


--
-- Many runs
--

CREATE TYPE spinstress_trial AS (
    strategy text,
    workers int,
    elapsed_ms float8,
    spins bigint,
    sleeps bigint,
    acquisitions bigint,
    contended bigint,
    ns_per_op float8,
    cpu_ms float8,
    voluntary_switches bigint,
    involuntary_switches bigint,
    fairness float8,
    overlap float8,
    lost_updates bigint,
    wait_p50_ns float8,
    wait_p99_ns float8,
    wait_p999_ns float8,
    wait_max_ns float8,
    workload text,
    started_at timestamptz,
    warnings text[],
    batch uuid,
    seed int,
    round int,
    candidate int,
    label text,
    duration interval,
    machine text
);
COMMENT ON TYPE spinstress_trial IS 'a spinstress_result, and its place among the runs it is compared with';

CREATE FUNCTION spinstress_plan(
    workers int[] DEFAULT NULL, strategies text[] DEFAULT NULL, workload text DEFAULT '',
    duration interval DEFAULT '50ms', rounds int DEFAULT 20, seed int DEFAULT NULL)
RETURNS TABLE (
    step int, seed int, round int, workers int, candidate int,
    strategy text, workload text, duration interval)
AS 'MODULE_PATHNAME' LANGUAGE C;
COMMENT ON FUNCTION spinstress_plan IS 'the runs that spinstress_trials would make, in order';

CREATE FUNCTION spinstress_trials(
    workers int[] DEFAULT NULL, strategies text[] DEFAULT NULL, workload text DEFAULT '',
    duration interval DEFAULT '50ms', rounds int DEFAULT 20, seed int DEFAULT NULL)
RETURNS SETOF spinstress_trial
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    notice_every CONSTANT interval := interval '4s';
    batch CONSTANT uuid := gen_random_uuid();
    machine CONSTANT text :=
        (SELECT m.value FROM @extschema@.spinstress_machine() m WHERE m.name = 'summary');
    began CONSTANT timestamptz := clock_timestamp();
    noticed timestamptz := began;
    planned record;
BEGIN
    FOR planned IN
        SELECT p.*, count(*) OVER () AS steps
        FROM @extschema@.spinstress_plan(workers, strategies, workload, duration, rounds, seed) p
        ORDER BY p.step
    LOOP
        RETURN QUERY
            SELECT r.*, batch, planned.seed, planned.round, planned.candidate,
                   planned.strategy, planned.duration, machine
            FROM @extschema@.spinstress_run(planned.workers, NULL::bigint, planned.strategy,
                                            planned.workload, planned.duration) r;

        IF clock_timestamp() - noticed >= notice_every AND planned.step < planned.steps THEN
            noticed := clock_timestamp();
            RAISE NOTICE '% of % runs done, about % s left', planned.step, planned.steps,
                ceil(extract(epoch FROM noticed - began)
                     * (planned.steps - planned.step) / planned.step);
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION spinstress_trials IS 'run every strategy at every worker count, in shuffled rounds';


--
-- Statistics
--

CREATE FUNCTION _spinstress_require(ok boolean, message text, hint text)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF ok IS NOT TRUE THEN
        RAISE invalid_parameter_value USING MESSAGE = message, HINT = hint;
    END IF;
END
$$;
COMMENT ON FUNCTION _spinstress_require IS 'internal: reject an argument';

CREATE FUNCTION _spinstress_check_test(margin float8, alpha float8)
RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT @extschema@._spinstress_require(
        margin >= 0 AND margin < 'Infinity',
        'margin must be zero or more',
        'It is the difference too small to care about: 0.02 means 2%.');
    SELECT @extschema@._spinstress_require(
        alpha > 0 AND alpha < 1,
        'alpha must lie between 0 and 1',
        'It is the accepted risk of a false difference, usually 0.05.');
$$;
COMMENT ON FUNCTION _spinstress_check_test IS 'internal: check margin and alpha';

-- The sums are exact as long as they fit a float8.  Beyond that, powers of two
-- are moved out of them as they grow, so that no n overflows.
CREATE FUNCTION _spinstress_sign_tails(n int)
RETURNS TABLE (k int, p float8)
LANGUAGE plpgsql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    scale CONSTANT float8 := 2::float8 ^ 64;
    ways float8 := 1;           -- n choose k - 1
    total float8 := 0;
    exponent int := 1 - n;
BEGIN
    FOR i IN 1 .. n / 2 + 1 LOOP
        total := total + ways;
        k := i;
        p := CASE WHEN exponent < -1000 THEN 0
                  ELSE least(total * 2::float8 ^ exponent, 1) END;
        RETURN NEXT;

        ways := ways * (n - i + 1) / i;
        IF ways > scale THEN
            ways := ways / scale;
            total := total / scale;
            exponent := exponent + 64;
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION _spinstress_sign_tails IS 'internal: 2 P(Binomial(n, 1/2) < k), for each k to the middle';

-- Taking logarithms would not change the order of the ratios, so the median
-- and the interval are read straight off the ratios themselves.
CREATE FUNCTION spinstress_verdict(
    a float8[], b float8[], margin float8 DEFAULT 0.02, alpha float8 DEFAULT 0.05,
    OUT speedup float8, OUT ci_low float8, OUT ci_high float8, OUT p_value float8,
    OUT wins int, OUT pairs int, OUT verdict text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    ratios float8[];
    losses int;
    rank int;
BEGIN
    PERFORM @extschema@._spinstress_check_test(margin, alpha);
    PERFORM @extschema@._spinstress_require(
        array_ndims(a) = 1 AND array_ndims(b) = 1,
        'a and b must be one-dimensional arrays, neither null nor empty',
        'Give one cost for each round in each.');
    PERFORM @extschema@._spinstress_require(
        cardinality(a) = cardinality(b),
        format('a has %s costs but b has %s', cardinality(a), cardinality(b)),
        'Costs are compared in pairs. Give one for each round in each.');
    PERFORM @extschema@._spinstress_require(
        false, format('costs must be positive and finite, not %s', coalesce(cost::text, 'NULL')),
        'Leave out both costs of a round that has no result.')
    FROM (SELECT unnest(a) UNION ALL SELECT unnest(b)) costs(cost)
    WHERE (cost > 0 AND cost < 'Infinity') IS NOT TRUE;

    SELECT array_agg(x / y ORDER BY x / y), count(*),
           count(*) FILTER (WHERE y < x), count(*) FILTER (WHERE y > x)
    INTO ratios, pairs, wins, losses
    FROM unnest(a, b) pair(x, y);

    speedup := ratios[(pairs + 1) / 2];
    speedup := speedup * sqrt(ratios[pairs / 2 + 1] / speedup);

    SELECT max(t.k) INTO rank
    FROM @extschema@._spinstress_sign_tails(pairs) t WHERE t.p <= alpha;
    ci_low := ratios[rank];
    ci_high := ratios[pairs + 1 - rank];

    SELECT t.p INTO p_value
    FROM @extschema@._spinstress_sign_tails(wins + losses) t WHERE t.k = least(wins, losses) + 1;

    verdict := CASE
        WHEN ci_low >= 1 / (1 + margin) AND ci_high <= 1 + margin THEN 'equivalent'
        WHEN ci_low > 1 THEN 'faster'
        WHEN ci_high < 1 THEN 'slower'
        ELSE 'inconclusive' END;
END
$$;
COMMENT ON FUNCTION spinstress_verdict IS 'is b faster than a? a sign test on paired costs';

CREATE TYPE spinstress_summary_row AS (
    workload text,
    workers int,
    candidate int,
    label text,
    strategy text,
    n int,
    mean_ns float8,
    stddev_ns float8,
    median_ns float8,
    q1_ns float8,
    q3_ns float8,
    best_ns float8,
    ops_per_s float8,
    spins_per_op float8,
    sleeps_per_op float8,
    switches_per_s float8,
    fairness float8,
    wait_p999_ns float8,
    wait_max_ns float8,
    lost_updates bigint,
    speedup float8,
    ci_low float8,
    ci_high float8,
    p_value float8,
    wins int,
    pairs int,
    verdict text,
    baseline text,
    baseline_machine text,
    machine text
);
COMMENT ON TYPE spinstress_summary_row IS 'the runs of one candidate at one worker count and workload';

-- Rows come as JSON, which is how columns are found by name in any row type.
CREATE FUNCTION _spinstress_read(trials jsonb)
RETURNS spinstress_trial[]
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT @extschema@._spinstress_require(
        bool_and(t->>'strategy' IS NOT NULL AND t->>'workers' IS NOT NULL AND t ? 'ns_per_op')
            IS NOT FALSE,
        'each trial must be a row with strategy, workers and ns_per_op',
        'Pass array_agg(t), where t has the columns of spinstress_trials() or spinstress_run().')
    FROM jsonb_array_elements(trials) t;

    SELECT @extschema@._spinstress_require(
        false,
        format('candidate %s appears twice in round %s of one batch', t.candidate, t.round),
        'Repeated rows would pass for more evidence. Was a file loaded twice?')
    FROM jsonb_populate_recordset(NULL::@extschema@.spinstress_trial, trials) t
    WHERE t.round IS NOT NULL AND t.candidate IS NOT NULL
    GROUP BY t.batch, t.machine, t.workload, t.workers, t.round, t.candidate
    HAVING count(*) > 1;

    -- From here on, the columns that identify a run can be compared with "=".
    SELECT array_agg(jsonb_populate_record(
        NULL::@extschema@.spinstress_trial,
        jsonb_build_object('label', t->'strategy', 'workload', '', 'machine', '',
                           'batch', '00000000-0000-0000-0000-000000000000')
            || jsonb_strip_nulls(t)))
    FROM jsonb_array_elements(trials) t;
$$;
COMMENT ON FUNCTION _spinstress_read IS 'internal: check rows of any type, and make trials of them';

-- The baseline is found anew in each batch, on the same machine if it ran
-- there.  Batches are pooled only where candidate and baseline are the same.
CREATE FUNCTION _spinstress_pair(trials spinstress_trial[], baseline_label text)
RETURNS TABLE (trial spinstress_trial, baseline text, baseline_machine text, baseline_ns float8)
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH side AS (
        SELECT DISTINCT t.batch, t.workload, t.machine, t.candidate, t.label
        FROM unnest(trials) t
        WHERE t.round IS NOT NULL AND t.candidate IS NOT NULL
    ), rival AS (
        SELECT DISTINCT ON (s.batch, s.workload, s.machine, s.candidate)
               s.batch, s.workload, s.machine, s.candidate,
               b.candidate AS base, b.label AS baseline, b.machine AS baseline_machine
        FROM side s JOIN side b USING (batch, workload)
        WHERE coalesce(b.label = baseline_label, b.candidate = 1)
        ORDER BY s.batch, s.workload, s.machine, s.candidate,
                 b.candidate, b.machine <> s.machine, b.machine
    )
    SELECT t, r.baseline, r.baseline_machine, b.ns_per_op
    FROM unnest(trials) t
    LEFT JOIN rival r USING (batch, workload, machine, candidate)
    LEFT JOIN unnest(trials) b
        ON (b.batch, b.workload, b.workers, b.round, b.candidate, b.machine) =
           (t.batch, t.workload, t.workers, t.round, r.base, r.baseline_machine)
       AND t.candidate <> r.base AND t.ns_per_op IS NOT NULL;
$$;
COMMENT ON FUNCTION _spinstress_pair IS 'internal: each trial, with its baseline''s cost in the same round';

CREATE FUNCTION _spinstress_summarize(
    trials spinstress_trial[], baseline_label text, margin float8, alpha float8)
RETURNS spinstress_summary_row[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    summary @extschema@.spinstress_summary_row[];
    verdicts int;
    fewest int;
BEGIN
    PERFORM @extschema@._spinstress_check_test(margin, alpha);
    PERFORM @extschema@._spinstress_require(
        baseline_label IS NULL OR bool_or(t.label = baseline_label) IS NOT FALSE,
        format('no trial has the label "%s"', baseline_label),
        format('Labels: %s.', string_agg(DISTINCT t.label, ', ')))
    FROM unnest(trials) t;

    WITH paired AS (
        SELECT (p.trial).*, p.baseline, p.baseline_machine, p.baseline_ns
        FROM @extschema@._spinstress_pair(trials, baseline_label) p
    ), cell AS (
        SELECT workload, workers, candidate, label, strategy, machine, baseline, baseline_machine,
               count(ns_per_op) AS n,
               avg(ns_per_op ORDER BY ns_per_op) AS mean_ns,
               stddev_samp(ns_per_op ORDER BY ns_per_op) AS stddev_ns,
               percentile_cont(ARRAY[0.5, 0.25, 0.75]) WITHIN GROUP (ORDER BY ns_per_op) AS q,
               min(ns_per_op) AS best_ns,
               sum(spins) / nullif(sum(acquisitions), 0) AS spins_per_op,
               sum(sleeps) / nullif(sum(acquisitions), 0) AS sleeps_per_op,
               1000 * sum(voluntary_switches + coalesce(involuntary_switches, 0))
                    / nullif(sum(elapsed_ms ORDER BY elapsed_ms), 0) AS switches_per_s,
               percentile_cont(0.5) WITHIN GROUP (ORDER BY fairness) AS fairness,
               percentile_cont(0.5) WITHIN GROUP (ORDER BY wait_p999_ns) AS wait_p999_ns,
               max(wait_max_ns) AS wait_max_ns,
               sum(lost_updates) AS lost_updates,
               array_agg(baseline_ns) FILTER (WHERE baseline_ns IS NOT NULL) AS a,
               array_agg(ns_per_op) FILTER (WHERE baseline_ns IS NOT NULL) AS b
        FROM paired
        GROUP BY workload, workers, candidate, label, strategy, machine, baseline, baseline_machine
    )
    SELECT array_agg(
               ROW(c.workload, c.workers, c.candidate, c.label, c.strategy, c.n,
                   c.mean_ns, c.stddev_ns, c.q[1], c.q[2], c.q[3], c.best_ns,
                   1e9 / nullif(c.q[1], 0), c.spins_per_op, c.sleeps_per_op, c.switches_per_s,
                   c.fairness, c.wait_p999_ns, c.wait_max_ns, c.lost_updates,
                   v.speedup, v.ci_low, v.ci_high, v.p_value, v.wins, v.pairs, v.verdict,
                   c.baseline, nullif(c.baseline_machine, ''), nullif(c.machine, '')
               )::@extschema@.spinstress_summary_row
               ORDER BY coalesce(c.baseline_machine, c.machine), c.workload, c.baseline,
                        c.workers, c.candidate, c.label, c.strategy, c.machine),
           count(v.verdict), min(v.pairs)
    INTO summary, verdicts, fewest
    FROM cell c
    LEFT JOIN LATERAL (
        SELECT * FROM @extschema@.spinstress_verdict(
            c.a, c.b, margin, alpha / (SELECT count(a) FROM cell))
        WHERE c.a IS NOT NULL
        OFFSET 0) v ON true;

    -- Even if one side wins every round, 2 / 2^rounds must not exceed the risk.
    IF fewest < 1000 AND 2 / 2::float8 ^ least(fewest, 1000) > alpha / greatest(verdicts, 1) THEN
        RAISE NOTICE 'too few rounds for % at alpha %: it takes %, not %',
            CASE verdicts WHEN 1 THEN 'a verdict' ELSE verdicts || ' verdicts' END,
            alpha, ceil(log(2, (2 * verdicts / alpha)::numeric)), fewest;
    END IF;
    RETURN summary;
END
$$;
COMMENT ON FUNCTION _spinstress_summarize IS 'internal: the rows of spinstress_summary';

-- In SQL, because PL/pgSQL cannot take an array of a subquery's rows.
CREATE FUNCTION spinstress_summary(
    trials anyarray, baseline text DEFAULT NULL,
    margin float8 DEFAULT 0.02, alpha float8 DEFAULT 0.05)
RETURNS SETOF spinstress_summary_row
LANGUAGE sql SET search_path = pg_catalog, pg_temp SET extra_float_digits = 1 SET jit = off AS $$
    SELECT * FROM unnest(@extschema@._spinstress_summarize(
        @extschema@._spinstress_read(to_jsonb(trials)), baseline, margin, alpha));
$$;
COMMENT ON FUNCTION spinstress_summary IS 'statistics and verdicts for each workload, worker count and candidate';

CREATE FUNCTION spinstress_sweep(
    workers int[] DEFAULT NULL, strategies text[] DEFAULT NULL, workload text DEFAULT '',
    duration interval DEFAULT '50ms', rounds int DEFAULT 20, seed int DEFAULT NULL,
    margin float8 DEFAULT 0.02, alpha float8 DEFAULT 0.05)
RETURNS SETOF spinstress_summary_row
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT @extschema@._spinstress_check_test(margin, alpha);
    SELECT * FROM @extschema@.spinstress_summary(
        ARRAY(SELECT t FROM @extschema@.spinstress_trials(
            workers, strategies, workload, duration, rounds, seed) t),
        NULL::text, margin, alpha);
$$;
COMMENT ON FUNCTION spinstress_sweep IS 'run trials and summarise them';

CREATE FUNCTION spinstress_compare(
    a text, b text, workers int[] DEFAULT NULL, workload text DEFAULT '',
    duration interval DEFAULT '50ms', rounds int DEFAULT 20, seed int DEFAULT NULL,
    margin float8 DEFAULT 0.02, alpha float8 DEFAULT 0.05)
RETURNS TABLE (
    workers int, a_ns float8, b_ns float8, speedup float8, ci_low float8, ci_high float8,
    p_value float8, wins int, pairs int, verdict text)
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH sweep AS (
        SELECT * FROM @extschema@.spinstress_sweep(
            workers, ARRAY[a, b], workload, duration, rounds, seed, margin, alpha)
    )
    SELECT y.workers, x.median_ns, y.median_ns, y.speedup, y.ci_low, y.ci_high,
           y.p_value, y.wins, y.pairs, y.verdict
    FROM sweep x JOIN sweep y ON y.workers = x.workers
    WHERE x.candidate = 1 AND y.candidate = 2
    ORDER BY y.workers;
$$;
COMMENT ON FUNCTION spinstress_compare IS 'is strategy b faster than strategy a? a verdict for each worker count';


--
-- The report: formatting
--

CREATE FUNCTION _spinstress_number(value float8, units text[] DEFAULT '{"",k,M,G}')
RETURNS text
LANGUAGE sql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN value = 0 THEN '0'
                WHEN exponent < -3 THEN ltrim(to_char(value, '9EEEE'))
                ELSE round(rounded / 1000.0 ^ unit, greatest(2 - exponent + 3 * unit, 0))
                     || units[unit + 1] END
    FROM to_char(value, '9.99EEEE') AS digits,
         LATERAL (SELECT digits::numeric, split_part(digits, 'e', 2)::int) r(rounded, exponent),
         LATERAL (SELECT least(greatest(exponent / 3, 0), 3)) u(unit);
$$;
COMMENT ON FUNCTION _spinstress_number IS 'internal: three significant digits, in the unit that suits';

CREATE FUNCTION _spinstress_time(ns float8)
RETURNS text
LANGUAGE sql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT @extschema@._spinstress_number(ns, '{ns,us,ms,s}'::text[]);
$$;
COMMENT ON FUNCTION _spinstress_time IS 'internal: a time with its unit';

CREATE FUNCTION _spinstress_list(items text[])
RETURNS text
LANGUAGE sql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT concat_ws(' and ', nullif(array_to_string(items[:cardinality(items) - 1], ', '), ''),
                     items[cardinality(items)]);
$$;
COMMENT ON FUNCTION _spinstress_list IS 'internal: "a, b and c"';

-- The command line's pgbench runs are trials too, with clients for workers.
CREATE FUNCTION _spinstress_workers(counts int[], strategy text)
RETURNS text
LANGUAGE sql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT @extschema@._spinstress_list(counts::text[])
           || CASE strategy WHEN 'pgbench' THEN ' client' ELSE ' worker' END
           || CASE counts WHEN '{1}' THEN '' ELSE 's' END;
$$;
COMMENT ON FUNCTION _spinstress_workers IS 'internal: "2 and 4 workers"';

CREATE FUNCTION _spinstress_wrap(paragraph text, prefix text DEFAULT '')
RETURNS text
LANGUAGE sql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT prefix || string_agg(line[1], E'\n' || repeat(' ', length(prefix)) ORDER BY place)
    FROM regexp_matches(regexp_replace(paragraph, '[[:cntrl:]]', ' ', 'g'),
                        format('\S(?:.{0,%s}\S)?(?=\s|$)|\S{%s}',
                               70 - length(prefix), 72 - length(prefix)),
                        'g') WITH ORDINALITY lines(line, place);
$$;
COMMENT ON FUNCTION _spinstress_wrap IS 'internal: a paragraph in 72 columns, indented past its prefix';

-- Cells are separated by tabs, and a line without any is a heading.  A first
-- cell that does not fit beside the others gets a line of its own.
CREATE FUNCTION _spinstress_table(lines text)
RETURNS text
LANGUAGE sql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    WITH cell AS (
        SELECT y, x, content, max(length(content)) OVER (PARTITION BY x) AS width
        FROM string_to_table(lines, E'\n') WITH ORDINALITY l(line, y),
             string_to_table(line, E'\t') WITH ORDINALITY c(content, x)
    ), line AS (
        SELECT y, min(content) FILTER (WHERE x = 1) AS head, min(width) FILTER (WHERE x = 1) AS width,
               string_agg(lpad(content, width + 1), '' ORDER BY x) FILTER (WHERE x > 1) AS rest
        FROM cell GROUP BY y
    )
    SELECT string_agg(
        CASE WHEN rest IS NULL THEN head
             WHEN length(head) <= room THEN rtrim('  ' || rpad(head, room) || rest)
             ELSE @extschema@._spinstress_wrap(head, '  '::text)
                  || E'\n' || rtrim(repeat(' ', 2 + room) || rest) END,
        E'\n' ORDER BY y)
    FROM line, LATERAL (SELECT least(width + 1, 70 - length(rest))) r(room);
$$;
COMMENT ON FUNCTION _spinstress_table IS 'internal: lay out a table in 72 columns';

-- SQL joins string constants that only a line break separates.
CREATE FUNCTION _spinstress_literal(value text)
RETURNS text
LANGUAGE sql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce(string_agg(quote_literal(piece[1]), E'\n      ' ORDER BY place), '''''')
    FROM regexp_matches(value, '.{1,48}(?= |$)|[^ ]{1,48}| ', 'g')
         WITH ORDINALITY pieces(piece, place);
$$;
COMMENT ON FUNCTION _spinstress_literal IS 'internal: a string constant, over several lines if long';


--
-- The report: contents
--
-- A study is the summary rows that share a workload and a baseline.
--

CREATE FUNCTION _spinstress_scaling(study spinstress_summary_row[])
RETURNS SETOF text
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH series AS (
        SELECT s.label, s.strategy, min(s.candidate) AS candidate, count(*) AS points,
               bool_and(s.verdict IS NULL) AS is_reference,
               substring(min(s.machine) FROM ', (\d{1,6}) CPUs?, ')::int AS cpus,
               max(s.ops_per_s) AS peak,
               (array_agg(s.workers ORDER BY s.ops_per_s DESC, s.workers))[1] AS peak_workers,
               (array_agg(s.ops_per_s ORDER BY s.workers DESC))[1] AS last,
               max(s.workers) AS last_workers
        FROM unnest(study) s
        WHERE s.ops_per_s > 0
        GROUP BY s.label, s.strategy
    )
    SELECT format('%s %s %s %s a second with %s.', label,
                  CASE points WHEN 1 THEN 'makes' ELSE 'peaks at' END,
                  @extschema@._spinstress_number(peak),
                  CASE strategy WHEN 'pgbench' THEN 'transactions' ELSE 'acquisitions' END,
                  @extschema@._spinstress_workers(ARRAY[peak_workers], strategy))
    FROM (SELECT * FROM series WHERE is_reference ORDER BY candidate, label) reference
    UNION ALL
    SELECT format('Past the CPU count, with %s on %s CPU%s, this much of each one''s peak throughput is left: %s.',
                  @extschema@._spinstress_workers(ARRAY[last_workers], min(strategy)),
                  cpus, CASE cpus WHEN 1 THEN '' ELSE 's' END,
                  string_agg(format('%s %s%%', label,
                                    CASE WHEN last < peak / 100 THEN 'under 1'
                                         ELSE round(100 * last / peak)::text END),
                             ', ' ORDER BY candidate, label))
    FROM series
    WHERE last_workers > cpus AND points > 1
    GROUP BY last_workers, cpus;
$$;
COMMENT ON FUNCTION _spinstress_scaling IS 'internal: findings on how throughput goes with workers';

CREATE FUNCTION _spinstress_price(winner spinstress_summary_row, base spinstress_summary_row)
RETURNS text
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT format(' With %s, its fairness is %s against %s',
                  @extschema@._spinstress_workers(ARRAY[winner.workers], winner.strategy),
                  round(winner.fairness::numeric, 2), round(base.fairness::numeric, 2))
           || coalesce(', its p99.9 wait ' || @extschema@._spinstress_time(winner.wait_p999_ns)
                       || ' against ' || @extschema@._spinstress_time(base.wait_p999_ns)
                       || ', and its longest wait ' || @extschema@._spinstress_time(winner.wait_max_ns)
                       || ' against ' || @extschema@._spinstress_time(base.wait_max_ns) || '.',
                       '; tail waits need latency=on.')
    WHERE winner.workers > 1 AND winner.fairness + base.fairness IS NOT NULL;
$$;
COMMENT ON FUNCTION _spinstress_price IS 'internal: what a winner pays in fairness and tail wait';

CREATE FUNCTION _spinstress_verdicts(study spinstress_summary_row[])
RETURNS SETOF text
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH outcome AS (
        SELECT s.verdict, s.label, s.baseline, min(s.candidate) AS candidate,
               s.label || ' with ' || @extschema@._spinstress_workers(
                   array_agg(s.workers ORDER BY s.workers), s.strategy) AS who,
               @extschema@._spinstress_list(array_agg(
                   format('%s (%sx)', @extschema@._spinstress_workers(ARRAY[s.workers], s.strategy),
                          @extschema@._spinstress_number(s.speedup))
                   ORDER BY s.workers)) AS gains,
               (array_agg(s ORDER BY s.workers = 1, s.speedup DESC, s.workers))[1] AS best
        FROM unnest(study) s
        WHERE s.verdict IS NOT NULL
        GROUP BY s.verdict, s.label, s.baseline, s.strategy
    ), finding AS (
        SELECT 1 AS place, o.candidate,
               format('%s beats %s with %s.', o.label, o.baseline, o.gains)
               || coalesce((SELECT @extschema@._spinstress_price(o.best, b)
                            FROM unnest(study) b
                            WHERE b.label = o.baseline AND b.workers = (o.best).workers), '')
        FROM outcome o WHERE o.verdict = 'faster'
        UNION ALL
        SELECT 1, 0, format('Nothing was found to beat %s.', baseline)
        FROM outcome GROUP BY baseline HAVING bool_and(verdict <> 'faster')
        UNION ALL
        SELECT array_position('{faster,slower,equivalent,inconclusive}', verdict), 0,
               format(CASE verdict
                          WHEN 'slower' THEN 'Slower than %s: %s.'
                          WHEN 'equivalent' THEN 'Within 2%% of %s: %s.'
                          ELSE 'Inconclusive against %s: %s. More rounds may settle it.' END,
                      baseline, string_agg(who, '; ' ORDER BY candidate, label))
        FROM outcome WHERE verdict <> 'faster' GROUP BY verdict, baseline
        UNION ALL
        SELECT 5, min(s.candidate),
               format('%s lost updates: it is not a working lock, whatever its speed.', s.label)
        FROM unnest(study) s WHERE s.lost_updates <> 0 GROUP BY s.label
    )
    SELECT sentence FROM finding f(place, candidate, sentence) ORDER BY place, candidate, sentence;
$$;
COMMENT ON FUNCTION _spinstress_verdicts IS 'internal: findings on who beats the baseline';

-- Lines as _spinstress_table takes them, and an empty one between the tables.
CREATE FUNCTION _spinstress_tables(study spinstress_summary_row[])
RETURNS text
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH line AS (
        SELECT s.workers, s.candidate, s.label,
               array_to_string(ARRAY[
                   s.label, s.n::text,
                   @extschema@._spinstress_time(s.mean_ns),
                   @extschema@._spinstress_time(s.stddev_ns),
                   @extschema@._spinstress_time(s.median_ns),
                   CASE WHEN s.verdict <> 'inconclusive'
                        THEN @extschema@._spinstress_number(s.speedup) END,
                   @extschema@._spinstress_number(s.ci_low) || '-'
                       || @extschema@._spinstress_number(s.ci_high),
                   coalesce(s.verdict, CASE s.label WHEN s.baseline THEN 'baseline' END)
               ], E'\t', '-') AS cost,
               array_to_string(ARRAY[
                   s.label,
                   @extschema@._spinstress_number(s.ops_per_s),
                   @extschema@._spinstress_number(s.spins_per_op),
                   @extschema@._spinstress_number(s.sleeps_per_op),
                   @extschema@._spinstress_number(s.switches_per_s),
                   round(s.fairness::numeric, 2)::text,
                   @extschema@._spinstress_time(s.wait_p999_ns),
                   @extschema@._spinstress_time(s.wait_max_ns)
               ], E'\t', '-') AS behaviour
        FROM unnest(study) s
        UNION ALL
        SELECT s.workers, 0, NULL, heading, heading
        FROM (SELECT workers, min(strategy) AS strategy FROM unnest(study) GROUP BY workers) s,
             @extschema@._spinstress_workers(ARRAY[s.workers], s.strategy) heading
    )
    SELECT E'cost\tn\tmean\t+/- sd\tmedian\tspeedup\tinterval\tverdict\n'
           || string_agg(cost, E'\n' ORDER BY workers, candidate, label)
           || E'\n\nbehaviour\tops/s\tspin/op\tsleep/op\tswitch/s\tfair\tp99.9\tmax\n'
           || string_agg(behaviour, E'\n' ORDER BY workers, candidate, label)
    FROM line;
$$;
COMMENT ON FUNCTION _spinstress_tables IS 'internal: the two tables of a study';

-- Labels are made fit to print, and distinct within their study.
CREATE FUNCTION _spinstress_studies(summary spinstress_summary_row[])
RETURNS TABLE (place bigint, title text, study spinstress_summary_row[])
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH member AS (
        SELECT s AS original, s.*, coalesce(s.baseline_machine, s.machine) AS home,
               count(*) OVER (PARTITION BY coalesce(s.baseline_machine, s.machine), s.workload,
                                           s.baseline, s.workers, s.label) AS namesakes
        FROM unnest(summary) s
    ), named AS (
        SELECT m.*, regexp_replace(m.label, '[[:cntrl:]]', ' ', 'g')
                    || CASE WHEN m.namesakes > 1 THEN coalesce(' #' || m.candidate, '') ELSE '' END AS name
        FROM member m
    ), based AS (
        SELECT n.*, min(n.name) FILTER (WHERE n.label = n.baseline AND n.verdict IS NULL)
                    OVER (PARTITION BY n.home, n.workload, n.baseline) AS baseline_name
        FROM named n
    )
    SELECT row_number() OVER (ORDER BY home, bool_or(strategy = 'pgbench'),
                                       length(workload), workload, baseline),
           CASE WHEN bool_or(strategy = 'pgbench') THEN workload
                WHEN workload = '' THEN 'Bare hammer'
                WHEN workload ~ '^(loops_per_us=\d+ ?)?(latency=\w+)?$' THEN format('Bare hammer (%s)', workload)
                ELSE 'Workload ' || workload END
           || CASE WHEN min(home) OVER () < max(home) OVER ()
                   THEN coalesce(', on ' || home, '') ELSE '' END,
           array_agg(jsonb_populate_record(
                         original, jsonb_build_object('label', name,
                                                      'baseline', coalesce(baseline_name, baseline)))
                     ORDER BY workers, candidate, name)
    FROM based
    GROUP BY home, workload, baseline;
$$;
COMMENT ON FUNCTION _spinstress_studies IS 'internal: a summary, split into studies';

CREATE FUNCTION _spinstress_pgbench_findings(summary spinstress_summary_row[])
RETURNS SETOF text
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT format(CASE WHEN bool_or(s.verdict = 'faster' AND s.strategy = 'pgbench')
                       THEN '%s gains on %s in the microbenchmark, and in pgbench too.'
                       ELSE '%s gains on %s in the microbenchmark, but no gain was found in pgbench. '
                            'This load may not be limited by spinlocks, or the gain too small to see.' END,
                  s.label, s.baseline)
    FROM unnest(summary) s
    WHERE s.verdict IS NOT NULL
    GROUP BY s.label, s.baseline
    HAVING bool_or(s.strategy = 'pgbench')
       AND bool_or(s.verdict = 'faster' AND s.strategy <> 'pgbench');
$$;
COMMENT ON FUNCTION _spinstress_pgbench_findings IS 'internal: whether a gain shows in pgbench too';

-- A warning reads "kind: what happened; remedy".
CREATE FUNCTION _spinstress_warnings(trials spinstress_trial[])
RETURNS SETOF text
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('%s, in %s of %s runs (%s). For example: %s.',
                  upper(left(kind, 1)) || substr(kind, 2), count(*), cardinality(trials),
                  string_agg(DISTINCT t.label, ', '), min(substr(warning, length(kind) + 3)))
    FROM unnest(trials) t, unnest(t.warnings) warning, split_part(warning, ': ', 1) kind
    GROUP BY kind
    ORDER BY count(*) DESC, kind;
$$;
COMMENT ON FUNCTION _spinstress_warnings IS 'internal: the runs'' warnings, by kind';

CREATE FUNCTION _spinstress_machines(trials spinstress_trial[])
RETURNS TABLE (title text, facts text)
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH fact AS (
        SELECT * FROM @extschema@.spinstress_machine() WITH ORDINALITY
    ), here AS (
        SELECT min(value) FILTER (WHERE name = 'summary') AS machine,
               string_agg(@extschema@._spinstress_wrap(value, '  ' || rpad(name, 24)),
                          E'\n' ORDER BY ordinality) FILTER (WHERE name <> 'summary') AS facts
        FROM fact
    )
    SELECT coalesce(nullif(t.machine, ''), 'Not recorded in these rows.'), here.facts
    FROM (SELECT DISTINCT machine FROM unnest(trials)) t LEFT JOIN here USING (machine)
    ORDER BY t.machine;
$$;
COMMENT ON FUNCTION _spinstress_machines IS 'internal: each machine, with its facts only if it is this one';

-- A batch that spans servers cannot be repeated from SQL.
CREATE FUNCTION _spinstress_repeat(trials spinstress_trial[])
RETURNS text
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH candidate AS (
        SELECT DISTINCT batch, workload, candidate, strategy FROM unnest(trials)
    ), batch AS (
        SELECT t.batch, t.workload, min(t.started_at) AS began, min(t.seed) AS seed,
               max(t.round) AS rounds, array_agg(DISTINCT t.workers) AS workers,
               trim_scale(1000 * extract(epoch FROM min(t.duration))) AS ms
        FROM unnest(trials) t
        GROUP BY t.batch, t.workload
        HAVING count(DISTINCT t.machine) = 1 AND bool_and(t.strategy <> 'pgbench')
           AND min(t.round) IS NOT NULL AND min(t.duration) IS NOT NULL
    )
    SELECT E'SELECT spinstress_report(array_agg(t)) FROM (\n' || string_agg(
        format(E'  SELECT * FROM spinstress_trials(\n%s\n'
               '    strategies => ARRAY[\n      %s],\n'
               '    workload => %s,\n'
               '    duration => ''%sms'', rounds => %s, seed => %s)',
               @extschema@._spinstress_wrap(array_to_string(b.workers, ', ') || '],',
                                            '    workers => ARRAY['::text),
               (SELECT string_agg(@extschema@._spinstress_literal(c.strategy),
                                  E',\n      ' ORDER BY c.candidate)
                FROM candidate c WHERE (c.batch, c.workload) = (b.batch, b.workload)),
               @extschema@._spinstress_literal(b.workload),
               b.ms, b.rounds, coalesce(b.seed::text, 'NULL')),
        E'\n  UNION ALL\n' ORDER BY b.began, b.batch, b.workload) || E'\n) t;'
    FROM batch b;
$$;
COMMENT ON FUNCTION _spinstress_repeat IS 'internal: the SQL that repeats these trials';

-- The command line makes its HTML page from these too.
CREATE FUNCTION _spinstress_contents(trials spinstress_trial[])
RETURNS TABLE (section text, title text, item text, study spinstress_summary_row[])
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    summary CONSTANT @extschema@.spinstress_summary_row[] :=
        @extschema@._spinstress_summarize(trials, NULL::text, 0.02::float8, 0.05::float8);
    nothing CONSTANT @extschema@.spinstress_summary_row[] := NULL;
BEGIN
    PERFORM @extschema@._spinstress_require(
        cardinality(trials) > 0, 'there are no trials to report on',
        'Call spinstress_report() without an argument to run the standard suite.');

    RETURN QUERY
        SELECT 'Findings', 'Caution',
               format('%s of %s runs had to share their CPUs with other work, or were throttled. '
                      'See the warnings before you rely on these figures.',
                      count(*), cardinality(trials)), nothing
        FROM unnest(trials) t
        WHERE t.warnings::text ~ '"(busy machine|throttled|steal time):'
        HAVING count(*) > cardinality(trials) / 10.0;
    RETURN QUERY
        SELECT 'Findings', s.title, f.sentence, nothing
        FROM @extschema@._spinstress_studies(summary) s,
             unnest(ARRAY(SELECT @extschema@._spinstress_scaling(s.study))
                    || ARRAY(SELECT @extschema@._spinstress_verdicts(s.study)))
                 WITH ORDINALITY f(sentence, place)
        ORDER BY s.place, f.place;
    RETURN QUERY
        SELECT 'Findings', 'Microbenchmark and pgbench', f, nothing
        FROM @extschema@._spinstress_pgbench_findings(summary) f;
    RETURN QUERY VALUES (
        'Findings', 'Scope',
        'A microbenchmark measures the lock alone, and does not replace pgbench. '
        'Confirm any gain under a real load.', nothing);

    RETURN QUERY VALUES (
        'Tables', NULL,
        'Cost is the time per acquisition, over n runs. Speedup is the median over paired rounds, '
        'above 1 if faster than the baseline. The intervals hold together with 95% '
        'confidence. Fairness is 1 if even; p99.9 and max are waits for the lock.', nothing);
    RETURN QUERY
        SELECT 'Tables', s.title, @extschema@._spinstress_tables(s.study), s.study
        FROM @extschema@._spinstress_studies(summary) s ORDER BY s.place;

    RETURN QUERY SELECT 'Warnings', NULL, w, nothing FROM @extschema@._spinstress_warnings(trials) w;
    IF NOT FOUND THEN
        RETURN QUERY VALUES ('Warnings', NULL, 'None.', nothing);
    END IF;

    RETURN QUERY
        SELECT 'Machine', m.title, m.facts, nothing FROM @extschema@._spinstress_machines(trials) m;
    RETURN QUERY
        SELECT 'To repeat', NULL, r, nothing
        FROM @extschema@._spinstress_repeat(trials) r WHERE r IS NOT NULL;
END
$$;
COMMENT ON FUNCTION _spinstress_contents IS 'internal: everything in a report, in order';

CREATE FUNCTION spinstress_report(trials anyarray)
RETURNS text
LANGUAGE sql SET search_path = pg_catalog, pg_temp SET extra_float_digits = 1 SET jit = off AS $$
    SELECT 'spinstress report' || string_agg(concat(
        CASE WHEN new_section
             THEN format(E'\n\n%s\n%s', c.section, repeat('=', length(c.section))) END,
        CASE WHEN new_section OR new_title
             THEN E'\n' || coalesce(E'\n' || @extschema@._spinstress_wrap(c.title), '') END,
        E'\n' || CASE
            WHEN c.study IS NOT NULL
            THEN (SELECT string_agg(E'\n' || @extschema@._spinstress_table(lines), E'\n' ORDER BY place)
                  FROM string_to_table(c.item, E'\n\n') WITH ORDINALITY tables(lines, place))
            WHEN c.section = 'Tables' THEN @extschema@._spinstress_wrap(c.item)
            WHEN c.section IN ('Findings', 'Warnings') THEN @extschema@._spinstress_wrap(c.item, '- '::text)
            ELSE c.item END),
        '' ORDER BY c.ordinality)
    FROM (SELECT *, section IS DISTINCT FROM lag(section) OVER w AS new_section,
                 title IS DISTINCT FROM lag(title) OVER w OR section = 'Tables' AS new_title
          FROM @extschema@._spinstress_contents(@extschema@._spinstress_read(to_jsonb(trials)))
               WITH ORDINALITY
          WINDOW w AS (ORDER BY ordinality)) c;
$$;
COMMENT ON FUNCTION spinstress_report(anyarray) IS 'a plain-text report on trials, 72 columns wide';

CREATE FUNCTION _spinstress_standard_workloads()
RETURNS SETOF text
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
    VALUES ('latency=on'), ('hold=50ns think=500ns cachelines=2 latency=on');
$$;
COMMENT ON FUNCTION _spinstress_standard_workloads IS 'internal: the bare hammer, and a workload like the server''s';

CREATE FUNCTION spinstress_report()
RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    trials @extschema@.spinstress_trial[];
    planned record;
BEGIN
    FOR planned IN
        SELECT *, count(*) OVER () AS parts
        FROM @extschema@._spinstress_standard_workloads() WITH ORDINALITY w(workload, part)
    LOOP
        RAISE NOTICE 'part % of %: workload "%"', planned.part, planned.parts, planned.workload;
        trials := trials || ARRAY(
            SELECT t FROM @extschema@.spinstress_trials(workload => planned.workload) t);
    END LOOP;
    RETURN @extschema@.spinstress_report(trials);
END
$$;
COMMENT ON FUNCTION spinstress_report() IS 'run the standard suite, about a minute on 2 CPUs, and report on it';


--
-- Privileges
--

REVOKE ALL ON FUNCTION
    spinstress_run, spinstress_trials, spinstress_sweep, spinstress_compare,
    spinstress_report(), spinstress_profile
FROM PUBLIC;

GRANT EXECUTE ON FUNCTION spinstress_profile TO pg_read_all_stats;
