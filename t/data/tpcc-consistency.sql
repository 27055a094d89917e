-- Lists the consistency conditions of TPC-C's clause 3.3.2 that the tables of tpcc-like do not meet.  Condition 11 holds
-- only until the first delivery, so it has the deliveries added here.
WITH of_district AS (
    SELECT *,
        (SELECT sum(h_amount) FROM history WHERE (h_w_id, h_d_id) = (d_w_id, d_id)) AS paid,
        (SELECT count(*) FROM order_line WHERE (ol_w_id, ol_d_id) = (d_w_id, d_id)) AS lines,
        (SELECT sum(c_delivery_cnt) FROM customer WHERE (c_w_id, c_d_id) = (d_w_id, d_id)) AS deliveries
    FROM district,
        LATERAL (SELECT count(*) AS orders, max(o_id) AS last_order, sum(o_ol_cnt) AS ordered_lines
                 FROM orders WHERE (o_w_id, o_d_id) = (d_w_id, d_id)) o,
        LATERAL (SELECT count(*) AS open_orders, min(no_o_id) AS first_open, max(no_o_id) AS last_open
                 FROM new_order WHERE (no_w_id, no_d_id) = (d_w_id, d_id)) n),
of_warehouse AS (
    SELECT w_ytd,
        (SELECT sum(d_ytd) FROM district WHERE d_w_id = w_id) AS of_districts,
        (SELECT sum(h_amount) FROM history WHERE h_w_id = w_id) AS paid
    FROM warehouse),
of_order AS (
    SELECT *, no_o_id IS NOT NULL AS is_open
    FROM orders
        LEFT JOIN new_order ON (no_w_id, no_d_id, no_o_id) = (o_w_id, o_d_id, o_id)
        LEFT JOIN (SELECT ol_w_id, ol_d_id, ol_o_id, count(*) AS lines, count(ol_delivery_d) AS delivered_lines,
                       coalesce(sum(ol_amount) FILTER (WHERE ol_delivery_d IS NOT NULL), 0) AS delivered
                   FROM order_line GROUP BY 1, 2, 3) l ON (ol_w_id, ol_d_id, ol_o_id) = (o_w_id, o_d_id, o_id)),
of_customer AS (
    SELECT c_balance, c_ytd_payment, delivered, paid
    FROM customer
        LEFT JOIN (SELECT o_w_id, o_d_id, o_c_id, sum(delivered) AS delivered FROM of_order GROUP BY 1, 2, 3) o
            ON (o_w_id, o_d_id, o_c_id) = (c_w_id, c_d_id, c_id)
        LEFT JOIN (SELECT h_c_w_id, h_c_d_id, h_c_id, sum(h_amount) AS paid FROM history GROUP BY 1, 2, 3) h
            ON (h_c_w_id, h_c_d_id, h_c_id) = (c_w_id, c_d_id, c_id)),
results (condition, is_met) AS (
    SELECT 1, w_ytd = of_districts FROM of_warehouse
    UNION SELECT 2, d_next_o_id - 1 = last_order AND last_order = last_open FROM of_district
    UNION SELECT 3, last_open - first_open + 1 = open_orders FROM of_district
    UNION SELECT 4, ordered_lines = lines FROM of_district
    UNION SELECT 5, (o_carrier_id IS NULL) = is_open FROM of_order
    UNION SELECT 6, o_ol_cnt = lines FROM of_order
    UNION SELECT 7, delivered_lines = CASE WHEN o_carrier_id IS NULL THEN 0 ELSE lines END FROM of_order
    UNION SELECT 8, w_ytd = paid FROM of_warehouse
    UNION SELECT 9, d_ytd = paid FROM of_district
    UNION SELECT 10, c_balance = delivered - paid FROM of_customer
    UNION SELECT 11, orders - open_orders = 2100 + deliveries FROM of_district
    UNION SELECT 12, c_balance + c_ytd_payment = delivered FROM of_customer)
SELECT string_agg(condition::text, ' ' ORDER BY condition)
FROM generate_series(1, 12) condition
WHERE ARRAY(SELECT is_met FROM results WHERE results.condition = condition.condition) <> '{t}'
