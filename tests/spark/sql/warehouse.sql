-- A summary up to a date
SELECT l_returnflag, sum(l_quantity), avg(l_extendedprice * (1 - l_discount)) FROM lineitem
WHERE l_shipdate <= date '1998-01-15' - interval '90' day GROUP BY l_returnflag ORDER BY 1;
-- Three tables, joined in the WHERE
SELECT l_orderkey, sum(l_extendedprice) AS revenue, o_orderdate FROM customer, orders, lineitem
WHERE c_mktsegment = 'BUILDING' AND c_custkey = o_custkey AND l_orderkey = o_orderkey
  AND o_orderdate < date '1995-03-15' AND l_shipdate > date '1995-03-15'
GROUP BY l_orderkey, o_orderdate ORDER BY revenue DESC LIMIT 10;
-- A correlated EXISTS
SELECT o_orderpriority, count(*) FROM orders
WHERE o_orderdate >= date '1993-07-01' AND o_orderdate < date '1993-07-01' + interval '3' month
  AND EXISTS (SELECT * FROM lineitem WHERE l_orderkey = o_orderkey AND l_commitdate < l_receiptdate)
GROUP BY o_orderpriority;
-- Ranges of dates and decimals
SELECT sum(l_extendedprice * l_discount) FROM lineitem
WHERE l_shipdate >= date '1994-01-01' AND l_shipdate < date '1994-01-01' + interval '1' year
  AND l_discount BETWEEN .06 - 0.01 AND .06 + 0.01 AND l_quantity < 24;
-- A derived table with a year
SELECT l_year, sum(volume) FROM (
  SELECT extract(year FROM l_shipdate) AS l_year, l_extendedprice AS volume FROM supplier, lineitem
  WHERE s_suppkey = l_suppkey AND l_shipdate BETWEEN date '1995-01-01' AND date '1996-12-31'
) AS shipping GROUP BY l_year;
-- A column that follows the date
SELECT c_name, sum(l_extendedprice) FROM customer, orders, lineitem
WHERE c_custkey = o_custkey AND l_orderkey = o_orderkey AND l_returnflag = 'R' GROUP BY c_name;
-- A list, and dates compared with each other
SELECT l_shipmode, sum(CASE WHEN o_orderpriority = '1-URGENT' THEN 1 ELSE 0 END) FROM orders, lineitem
WHERE o_orderkey = l_orderkey AND l_shipmode IN ('MAIL', 'SHIP') AND l_commitdate < l_receiptdate
  AND l_receiptdate >= date '1994-01-01' AND l_receiptdate < date '1994-01-01' + interval '1' year
GROUP BY l_shipmode;
-- A CTE that is used twice
WITH revenue (supplier_no, total) AS (
  SELECT l_suppkey, sum(l_extendedprice) FROM lineitem
  WHERE l_shipdate >= date '1996-01-01' AND l_shipdate < date '1996-01-01' + interval '3' month GROUP BY l_suppkey
)
SELECT s_name FROM supplier, revenue WHERE s_suppkey = supplier_no AND total = (SELECT max(total) FROM revenue);
-- A correlated average of the same table
SELECT sum(l_extendedprice) FROM lineitem, part WHERE p_partkey = l_partkey AND p_brand = 'Brand#12'
  AND l_quantity < (SELECT 0.2 * avg(l_quantity) FROM lineitem WHERE l_partkey = p_partkey);
-- A grouped IN
SELECT o_orderkey FROM orders
WHERE o_orderkey IN (SELECT l_orderkey FROM lineitem GROUP BY l_orderkey HAVING sum(l_quantity) > 30);
-- An OR whose branches share the join
SELECT sum(l_extendedprice) FROM lineitem, part
WHERE (p_partkey = l_partkey AND p_brand = 'Brand#12' AND l_quantity BETWEEN 1 AND 1 + 5 AND l_shipmode IN ('AIR', 'RAIL'))
   OR (p_partkey = l_partkey AND p_size < 10 AND l_quantity >= 30 AND l_quantity <= 35 AND l_shipmode IN ('AIR', 'RAIL'));
-- Nested subqueries
SELECT s_name FROM supplier WHERE s_suppkey IN (
  SELECT p_size FROM part WHERE p_type LIKE 'PROMO%' AND p_size > (
    SELECT 0.5 * sum(l_quantity) FROM lineitem
    WHERE l_partkey = p_partkey AND l_shipdate >= date '1994-01-01' AND l_shipdate < date '1995-01-01'));
-- The table three times
SELECT s_name FROM supplier, lineitem l1 WHERE s_suppkey = l1.l_suppkey AND l1.l_shipmode = 'AIR'
  AND EXISTS (SELECT * FROM lineitem l2 WHERE l2.l_orderkey = l1.l_orderkey AND l2.l_shipmode = 'MAIL')
  AND NOT EXISTS (SELECT * FROM lineitem l3 WHERE l3.l_orderkey = l1.l_orderkey AND l3.l_shipdate > '1998-01-01');
