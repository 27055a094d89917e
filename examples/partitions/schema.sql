-- A table with 300 partitions, for load.sql.
CREATE TABLE events (id int) PARTITION BY HASH (id);

DO $$
BEGIN
    FOR i IN 0..299 LOOP
        EXECUTE format('CREATE TABLE events_%s PARTITION OF events FOR VALUES WITH (MODULUS 300, REMAINDER %s)', i, i);
    END LOOP;
END $$;

INSERT INTO events SELECT generate_series(1, 1000);
ANALYZE events;
