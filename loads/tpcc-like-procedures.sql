-- The five transactions of "tpcc-like", which is derived from TPC-C.  Clause numbers are those of its specification,
-- revision 5.11.  The INOUT parameters return the gist of what its terminal would show.
--
-- They run at READ COMMITTED.  They cannot deadlock, because all lock their rows in one order: a warehouse, a district,
-- and then either the stock by its key, or one customer.  Delivery takes the districts' orders one after the other.

-- Return a customer's number.  If it is given as 0, it is that of the middle one of those who have a certain last name.
CREATE FUNCTION find_customer(warehouse_id int, district_id int, customer_id int, name_number int) RETURNS int
LANGUAGE plpgsql STABLE AS $$
DECLARE
    wanted_name text;
    namesakes int[];
BEGIN
    IF customer_id <> 0 THEN
        RETURN customer_id;
    END IF;

    wanted_name := last_name(name_number);
    namesakes := ARRAY(
        SELECT c_id FROM customer
        WHERE c_w_id = warehouse_id AND c_d_id = district_id AND c_last = wanted_name
        ORDER BY c_first);
    RETURN namesakes[(cardinality(namesakes) + 1) / 2];
END $$;

-- Clause 2.4.  A pgbench script has no arrays, so the order's lines are drawn here.
CREATE PROCEDURE new_order(warehouse_id int, district_id int, customer_id int, warehouses int,
                           INOUT order_id int DEFAULT NULL, INOUT total numeric DEFAULT NULL)
LANGUAGE plpgsql AS $$
DECLARE
    line_count int := random_between(5, 15);
    item_ids int[];
    supplier_ids int[];
    taxes numeric;
    discount numeric;
    line record;
    price numeric;
    district_info text;
BEGIN
    -- The items are skewed by NURand(), and one in a hundred comes from another warehouse.
    FOR number IN 1 .. line_count LOOP
        item_ids[number] := ((random_between(0, 8191) | random_between(1, 100000)) + 7911) % 100000 + 1;
        supplier_ids[number] := warehouse_id;
        IF random() < 0.01 AND warehouses > 1 THEN
            supplier_ids[number] := (warehouse_id + random_between(0, warehouses - 2)) % warehouses + 1;
        END IF;
    END LOOP;

    -- One order in a hundred ends with an item that does not exist, and is rolled back.
    IF random() < 0.01 THEN
        item_ids[line_count] := 100001;
    END IF;

    SELECT w_tax, c_discount INTO STRICT taxes, discount
    FROM warehouse, customer
    WHERE w_id = warehouse_id AND c_w_id = warehouse_id AND c_d_id = district_id AND c_id = customer_id;

    UPDATE district SET d_next_o_id = d_next_o_id + 1
    WHERE d_w_id = warehouse_id AND d_id = district_id
    RETURNING d_next_o_id - 1, taxes + d_tax INTO STRICT order_id, taxes;

    INSERT INTO orders
    VALUES (order_id, district_id, warehouse_id, customer_id, now(), NULL, line_count,
            (warehouse_id = ALL (supplier_ids))::int);
    INSERT INTO new_order VALUES (order_id, district_id, warehouse_id);

    total := 0;
    FOR line IN
        SELECT item_id, supplier_id, number, random_between(1, 10) AS quantity
        FROM unnest(item_ids, supplier_ids) WITH ORDINALITY AS l (item_id, supplier_id, number)
        ORDER BY item_id, supplier_id
    LOOP
        SELECT i_price INTO price FROM item WHERE i_id = line.item_id;
        IF NOT FOUND THEN
            total := NULL;
            EXIT;
        END IF;

        UPDATE stock
        SET s_quantity = s_quantity - line.quantity + CASE WHEN s_quantity >= line.quantity + 10 THEN 0 ELSE 91 END,
            s_ytd = s_ytd + line.quantity,
            s_order_cnt = s_order_cnt + 1,
            s_remote_cnt = s_remote_cnt + (line.supplier_id <> warehouse_id)::int
        WHERE s_w_id = line.supplier_id AND s_i_id = line.item_id
        RETURNING (ARRAY[s_dist_01, s_dist_02, s_dist_03, s_dist_04, s_dist_05,
                         s_dist_06, s_dist_07, s_dist_08, s_dist_09, s_dist_10])[district_id]
        INTO STRICT district_info;

        INSERT INTO order_line
        VALUES (order_id, district_id, warehouse_id, line.number, line.item_id, line.supplier_id, NULL,
                line.quantity, line.quantity * price, district_info);
        total := total + line.quantity * price;
    END LOOP;

    IF total IS NULL THEN
        ROLLBACK;
    END IF;
    total := round(total * (1 - discount) * (1 + taxes), 2);
END $$;

-- Clause 2.5.  The customer pays at one district, and may belong to another.
CREATE PROCEDURE payment(warehouse_id int, district_id int, home_warehouse_id int, home_district_id int,
                         customer_id int, name_number int, cents int, INOUT balance numeric DEFAULT NULL)
LANGUAGE plpgsql AS $$
DECLARE
    amount numeric := cents * 0.01;
    warehouse_name text;
    district_name text;
BEGIN
    UPDATE warehouse SET w_ytd = w_ytd + amount
    WHERE w_id = warehouse_id
    RETURNING w_name INTO STRICT warehouse_name;

    UPDATE district SET d_ytd = d_ytd + amount
    WHERE d_w_id = warehouse_id AND d_id = district_id
    RETURNING d_name INTO STRICT district_name;

    -- A customer with bad credit has a record of the latest payments.
    customer_id := find_customer(home_warehouse_id, home_district_id, customer_id, name_number);
    UPDATE customer
    SET c_balance = c_balance - amount,
        c_ytd_payment = c_ytd_payment + amount,
        c_payment_cnt = c_payment_cnt + 1,
        c_data = CASE WHEN c_credit = 'BC'
            THEN left(concat_ws(' ', c_id, c_d_id, c_w_id, district_id, warehouse_id, amount, c_data), 500)
            ELSE c_data END
    WHERE c_w_id = home_warehouse_id AND c_d_id = home_district_id AND c_id = customer_id
    RETURNING c_balance INTO STRICT balance;

    INSERT INTO history
    VALUES (customer_id, home_district_id, home_warehouse_id, district_id, warehouse_id, now(), amount,
            warehouse_name || '    ' || district_name);
END $$;

-- Clause 2.6.  This reads a customer's latest order.
CREATE PROCEDURE order_status(warehouse_id int, district_id int, customer_id int, name_number int,
                              INOUT balance numeric DEFAULT NULL, INOUT order_id int DEFAULT NULL,
                              INOUT carrier_id int DEFAULT NULL, INOUT lines text DEFAULT NULL)
LANGUAGE plpgsql AS $$
BEGIN
    customer_id := find_customer(warehouse_id, district_id, customer_id, name_number);

    SELECT c_balance INTO STRICT balance
    FROM customer WHERE c_w_id = warehouse_id AND c_d_id = district_id AND c_id = customer_id;

    SELECT o_id, o_carrier_id INTO STRICT order_id, carrier_id
    FROM orders WHERE o_w_id = warehouse_id AND o_d_id = district_id AND o_c_id = customer_id
    ORDER BY o_id DESC LIMIT 1;

    SELECT string_agg(concat_ws(' ', ol_i_id, ol_supply_w_id, ol_quantity, ol_amount, ol_delivery_d), ', ') INTO lines
    FROM order_line WHERE ol_w_id = warehouse_id AND ol_d_id = district_id AND ol_o_id = order_id;
END $$;

-- Clause 2.7.  This delivers the oldest open order of each district, at once and not from a queue.
CREATE PROCEDURE delivery(warehouse_id int, carrier_id int, INOUT delivered int DEFAULT NULL)
LANGUAGE plpgsql AS $$
DECLARE
    order_id int;
    customer_id int;
    amount numeric;
BEGIN
    delivered := 0;
    FOR district_id IN 1 .. 10 LOOP
        -- If another delivery takes this order first, we wait for it, and get the next.
        SELECT no_o_id INTO order_id
        FROM new_order WHERE no_w_id = warehouse_id AND no_d_id = district_id
        ORDER BY no_o_id LIMIT 1 FOR UPDATE;
        CONTINUE WHEN NOT FOUND;

        DELETE FROM new_order WHERE no_w_id = warehouse_id AND no_d_id = district_id AND no_o_id = order_id;

        UPDATE orders SET o_carrier_id = carrier_id
        WHERE o_w_id = warehouse_id AND o_d_id = district_id AND o_id = order_id
        RETURNING o_c_id INTO STRICT customer_id;

        WITH lines AS (
            UPDATE order_line SET ol_delivery_d = now()
            WHERE ol_w_id = warehouse_id AND ol_d_id = district_id AND ol_o_id = order_id
            RETURNING ol_amount)
        SELECT sum(ol_amount) INTO amount FROM lines;

        UPDATE customer SET c_balance = c_balance + amount, c_delivery_cnt = c_delivery_cnt + 1
        WHERE c_w_id = warehouse_id AND c_d_id = district_id AND c_id = customer_id;
        delivered := delivered + 1;
    END LOOP;
END $$;

-- Clause 2.8.  This counts the items of a district's last 20 orders whose stock is low.
CREATE PROCEDURE stock_level(warehouse_id int, district_id int, threshold int, INOUT low_items int DEFAULT NULL)
LANGUAGE plpgsql AS $$
DECLARE
    next_order_id int;
BEGIN
    SELECT d_next_o_id INTO STRICT next_order_id FROM district WHERE d_w_id = warehouse_id AND d_id = district_id;

    -- With a join, the plan would depend on the statistics' sample, and so differ from one server to the next.
    SELECT count(*) INTO low_items
    FROM stock
    WHERE s_w_id = warehouse_id AND s_quantity < threshold AND s_i_id = ANY (ARRAY(
        SELECT ol_i_id FROM order_line
        WHERE ol_w_id = warehouse_id AND ol_d_id = district_id AND ol_o_id BETWEEN next_order_id - 20 AND next_order_id - 1));
END $$;
