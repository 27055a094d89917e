-- The tables of "tpcc-like", which is derived from TPC-C.  Clause numbers are those of its specification, revision 5.11.
-- Run this with psql, and give the number of warehouses as the variable "scale".

-- The procedures use these functions too.

CREATE FUNCTION random_between(low int, high int) RETURNS int
RETURN low + floor(random() * (high - low + 1))::int;

-- A last name has a syllable for each of three digits (clause 4.3.2.3).
CREATE FUNCTION syllable(digit int) RETURNS text IMMUTABLE
RETURN (ARRAY['BAR', 'OUGHT', 'ABLE', 'PRI', 'PRES', 'ESE', 'ANTI', 'CALLY', 'ATION', 'EING'])[digit + 1];

CREATE FUNCTION last_name(number int) RETURNS text IMMUTABLE
RETURN syllable(number / 100) || syllable(number / 10 % 10) || syllable(number % 10);

-- The columns are those of clause 1.3.

CREATE TABLE warehouse (
    w_id int NOT NULL,
    w_name varchar(10) NOT NULL,
    w_street_1 varchar(20) NOT NULL,
    w_street_2 varchar(20) NOT NULL,
    w_city varchar(20) NOT NULL,
    w_state char(2) NOT NULL,
    w_zip char(9) NOT NULL,
    w_tax numeric(4, 4) NOT NULL,
    w_ytd numeric(16, 2) NOT NULL);

CREATE TABLE district (
    d_id int NOT NULL,
    d_w_id int NOT NULL,
    d_name varchar(10) NOT NULL,
    d_street_1 varchar(20) NOT NULL,
    d_street_2 varchar(20) NOT NULL,
    d_city varchar(20) NOT NULL,
    d_state char(2) NOT NULL,
    d_zip char(9) NOT NULL,
    d_tax numeric(4, 4) NOT NULL,
    d_ytd numeric(16, 2) NOT NULL,
    d_next_o_id int NOT NULL);

CREATE TABLE customer (
    c_id int NOT NULL,
    c_d_id int NOT NULL,
    c_w_id int NOT NULL,
    c_first varchar(16) NOT NULL,
    c_middle char(2) NOT NULL,
    c_last varchar(16) NOT NULL,
    c_street_1 varchar(20) NOT NULL,
    c_street_2 varchar(20) NOT NULL,
    c_city varchar(20) NOT NULL,
    c_state char(2) NOT NULL,
    c_zip char(9) NOT NULL,
    c_phone char(16) NOT NULL,
    c_since timestamptz NOT NULL,
    c_credit char(2) NOT NULL,
    c_credit_lim numeric(12, 2) NOT NULL,
    c_discount numeric(4, 4) NOT NULL,
    c_balance numeric(16, 2) NOT NULL,
    c_ytd_payment numeric(16, 2) NOT NULL,
    c_payment_cnt int NOT NULL,
    c_delivery_cnt int NOT NULL,
    c_data varchar(500) NOT NULL)
WITH (fillfactor = 80);

CREATE TABLE history (
    h_c_id int NOT NULL,
    h_c_d_id int NOT NULL,
    h_c_w_id int NOT NULL,
    h_d_id int NOT NULL,
    h_w_id int NOT NULL,
    h_date timestamptz NOT NULL,
    h_amount numeric(6, 2) NOT NULL,
    h_data varchar(24) NOT NULL);

CREATE TABLE new_order (
    no_o_id int NOT NULL,
    no_d_id int NOT NULL,
    no_w_id int NOT NULL);

CREATE TABLE orders (
    o_id int NOT NULL,
    o_d_id int NOT NULL,
    o_w_id int NOT NULL,
    o_c_id int NOT NULL,
    o_entry_d timestamptz NOT NULL,
    o_carrier_id int,
    o_ol_cnt int NOT NULL,
    o_all_local int NOT NULL);

CREATE TABLE order_line (
    ol_o_id int NOT NULL,
    ol_d_id int NOT NULL,
    ol_w_id int NOT NULL,
    ol_number int NOT NULL,
    ol_i_id int NOT NULL,
    ol_supply_w_id int NOT NULL,
    ol_delivery_d timestamptz,
    ol_quantity int NOT NULL,
    ol_amount numeric(6, 2) NOT NULL,
    ol_dist_info char(24) NOT NULL);

CREATE TABLE item (
    i_id int NOT NULL,
    i_im_id int NOT NULL,
    i_name varchar(24) NOT NULL,
    i_price numeric(5, 2) NOT NULL,
    i_data varchar(50) NOT NULL);

CREATE TABLE stock (
    s_i_id int NOT NULL,
    s_w_id int NOT NULL,
    s_quantity int NOT NULL,
    s_dist_01 char(24) NOT NULL,
    s_dist_02 char(24) NOT NULL,
    s_dist_03 char(24) NOT NULL,
    s_dist_04 char(24) NOT NULL,
    s_dist_05 char(24) NOT NULL,
    s_dist_06 char(24) NOT NULL,
    s_dist_07 char(24) NOT NULL,
    s_dist_08 char(24) NOT NULL,
    s_dist_09 char(24) NOT NULL,
    s_dist_10 char(24) NOT NULL,
    s_ytd int NOT NULL,
    s_order_cnt int NOT NULL,
    s_remote_cnt int NOT NULL,
    s_data varchar(50) NOT NULL)
WITH (fillfactor = 90);

-- The rows are those of clause 4.3.3.1.  With a fixed seed, all servers of one version get the same.

DO 'BEGIN PERFORM setseed(0.5); END';

-- Compiling the statements below would take longer than it saves.
SET jit = off;

-- A random text is a piece of one long text, which is much quicker than drawing each letter.
SELECT string_agg(chr(random_between(ascii('a'), ascii('z'))), '') AS letters FROM generate_series(1, 2000) \gset

CREATE FUNCTION pg_temp.random_text(shortest int, longest int) RETURNS text
RETURN encode(substr(:'letters'::bytea, random_between(1, 1500), random_between(shortest, longest)), 'escape');

CREATE FUNCTION pg_temp.random_zip() RETURNS text
RETURN to_char(random_between(0, 9999), 'FM0000') || '11111';

-- A tenth of the items and of the stock is marked as original.
CREATE FUNCTION pg_temp.random_data() RETURNS text
RETURN CASE WHEN random() < 0.1 THEN pg_temp.random_text(9, 21) || 'ORIGINAL' || pg_temp.random_text(9, 21)
            ELSE pg_temp.random_text(26, 50) END;

INSERT INTO item
SELECT id, random_between(1, 10000), pg_temp.random_text(14, 24), random_between(100, 10000) * 0.01, pg_temp.random_data()
FROM generate_series(1, 100000) id;

INSERT INTO warehouse
SELECT id, pg_temp.random_text(6, 10), pg_temp.random_text(10, 20), pg_temp.random_text(10, 20),
    pg_temp.random_text(10, 20), pg_temp.random_text(2, 2), pg_temp.random_zip(), random_between(0, 2000) * 0.0001, 300000
FROM generate_series(1, :scale) id;

INSERT INTO stock
SELECT id, w_id, random_between(10, 100),
    pg_temp.random_text(24, 24), pg_temp.random_text(24, 24), pg_temp.random_text(24, 24), pg_temp.random_text(24, 24),
    pg_temp.random_text(24, 24), pg_temp.random_text(24, 24), pg_temp.random_text(24, 24), pg_temp.random_text(24, 24),
    pg_temp.random_text(24, 24), pg_temp.random_text(24, 24), 0, 0, 0, pg_temp.random_data()
FROM (SELECT w_id, generate_series(1, 100000) AS id FROM warehouse) keys;

INSERT INTO district
SELECT id, w_id, pg_temp.random_text(6, 10), pg_temp.random_text(10, 20), pg_temp.random_text(10, 20),
    pg_temp.random_text(10, 20), pg_temp.random_text(2, 2), pg_temp.random_zip(), random_between(0, 2000) * 0.0001,
    30000, 3001
FROM (SELECT w_id, generate_series(1, 10) AS id FROM warehouse) keys;

-- The first thousand customers of a district have each name once.  The others' are skewed by NURand(), with a constant
-- that differs from the script's as clause 2.1.6.1 asks.
INSERT INTO customer
SELECT id, d_id, d_w_id, pg_temp.random_text(8, 16), 'OE',
    last_name(CASE WHEN id <= 1000 THEN id - 1 ELSE ((random_between(0, 255) | random_between(0, 999)) + 157) % 1000 END),
    pg_temp.random_text(10, 20), pg_temp.random_text(10, 20), pg_temp.random_text(10, 20), pg_temp.random_text(2, 2),
    pg_temp.random_zip(), random_between(10000000, 99999999)::text || random_between(10000000, 99999999), now(),
    CASE WHEN random() < 0.1 THEN 'BC' ELSE 'GC' END, 50000, random_between(0, 5000) * 0.0001, -10, 10, 1, 0,
    pg_temp.random_text(300, 500)
FROM (SELECT d_w_id, d_id, generate_series(1, 3000) AS id FROM district) keys;

INSERT INTO history
SELECT c_id, c_d_id, c_w_id, c_d_id, c_w_id, now(), 10, pg_temp.random_text(12, 24)
FROM customer;

-- Each customer has placed one order, and the last 900 of a district have not been delivered.
INSERT INTO orders
SELECT id, c_d_id, c_w_id, c_id, now(), CASE WHEN id <= 2100 THEN random_between(1, 10) END, random_between(5, 15), 1
FROM (SELECT c_w_id, c_d_id, c_id, row_number() OVER (PARTITION BY c_w_id, c_d_id ORDER BY random()) AS id
      FROM customer) shuffled;

INSERT INTO order_line
SELECT o_id, o_d_id, o_w_id, number, random_between(1, 100000), o_w_id, CASE WHEN is_delivered THEN o_entry_d END, 5,
    CASE WHEN is_delivered THEN 0 ELSE random_between(1, 999999) * 0.01 END, pg_temp.random_text(24, 24)
FROM (SELECT *, o_carrier_id IS NOT NULL AS is_delivered, generate_series(1, o_ol_cnt) AS number FROM orders) lines;

INSERT INTO new_order
SELECT o_id, o_d_id, o_w_id FROM orders WHERE o_carrier_id IS NULL;

ALTER TABLE warehouse ADD PRIMARY KEY (w_id);
ALTER TABLE district ADD PRIMARY KEY (d_w_id, d_id);
ALTER TABLE customer ADD PRIMARY KEY (c_w_id, c_d_id, c_id);
ALTER TABLE new_order ADD PRIMARY KEY (no_w_id, no_d_id, no_o_id);
ALTER TABLE orders ADD PRIMARY KEY (o_w_id, o_d_id, o_id);
ALTER TABLE order_line ADD PRIMARY KEY (ol_w_id, ol_d_id, ol_o_id, ol_number);
ALTER TABLE item ADD PRIMARY KEY (i_id);
ALTER TABLE stock ADD PRIMARY KEY (s_w_id, s_i_id);
CREATE INDEX ON customer (c_w_id, c_d_id, c_last, c_first);
CREATE INDEX ON orders (o_w_id, o_d_id, o_c_id, o_id);

VACUUM ANALYZE warehouse, district, customer, history, new_order, orders, order_line, item, stock;
