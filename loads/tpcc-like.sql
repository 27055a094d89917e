-- The pgbench script of "tpcc-like".  It is derived from TPC-C, and its results are comparable with no published one.
-- Clause numbers are those of the specification, revision 5.11.
--
-- Each run calls one of the five transactions, in the mix of clause 5.2.3.  The scale is the number of warehouses.

\set kind random(1, 100)
\set warehouse random(1, :scale)
\set district random(1, 10)

-- These two are NURand() of clause 2.1.6, which makes some keys much more frequent than others.
\set customer ((random(0, 1023) | random(1, 3000)) + 259) % 3000 + 1
\set name ((random(0, 255) | random(0, 999)) + 223) % 1000

-- Payment and Order-Status mostly know their customer only by the last name.
\set known_customer CASE WHEN random(1, 100) <= 60 THEN 0 ELSE :customer END

\if :kind <= 45
    CALL new_order(:warehouse, :district, :customer, :scale);
\elif :kind <= 88
    \set is_remote random(1, 100) <= 15
    \set home_warehouse CASE WHEN :is_remote THEN (:warehouse + random(0, greatest(:scale - 2, 0))) % :scale + 1 ELSE :warehouse END
    \set home_district CASE WHEN :is_remote THEN random(1, 10) ELSE :district END
    \set cents random(100, 500000)
    CALL payment(:warehouse, :district, :home_warehouse, :home_district, :known_customer, :name, :cents);
\elif :kind <= 92
    CALL order_status(:warehouse, :district, :known_customer, :name);
\elif :kind <= 96
    \set carrier random(1, 10)
    CALL delivery(:warehouse, :carrier);
\else
    \set threshold random(10, 20)
    CALL stock_level(:warehouse, :district, :threshold);
\endif
