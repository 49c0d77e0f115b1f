-- A row with no match appears once, and not once for each partition.
SELECT n, count(id)
FROM (VALUES (1500), (3500), (9000)) AS t (n) LEFT JOIN cdn_logs('logs') ON size > n
GROUP BY n
----
1500,1500
3500,500
9000,0

SELECT n FROM (VALUES (1000), (7), (2001)) AS t (n)
WHERE n NOT IN (SELECT size FROM cdn_logs('logs'))
----
7
2001

SELECT count(*) FROM cdn_logs('logs') WHERE size > (SELECT avg(size) FROM cdn_logs('logs'))
----
1000

SELECT sum((SELECT 2)) FROM cdn_logs('logs')
----
4000

-- Subqueries that differ only in what they read keep their own values.
SELECT
  (SELECT count(*) FROM cdn_logs('logs/part-0')) AS one,
  (SELECT count(*) FROM cdn_logs('logs')) AS every
----
500,2000

SELECT n, count(*)
FROM cdn_logs('logs') JOIN (VALUES (1000), (2000)) AS t (n) ON size = n
WHERE id NOT IN (SELECT id FROM cdn_logs('logs') WHERE map = 'web')
GROUP BY n
----
2000,500

WITH m AS (SELECT map, max(size) AS n FROM cdn_logs('logs') GROUP BY map)
SELECT a.map, b.map, c.n FROM m a LEFT JOIN m b ON b.n > a.n LEFT JOIN m c ON c.map = b.map
----
web,video,4000
video,,

SELECT DISTINCT map FROM cdn_logs('logs')
WHERE size >= ALL (SELECT DISTINCT size FROM cdn_logs('logs') WHERE size <= 4000)
----
video

SELECT count(*)
FROM stack_distance((SELECT * FROM cdn_logs('logs/part-0'))) CROSS JOIN cdn_logs('logs')
----
2000

SELECT count(*) FROM generate_series(1, 3) AS a CROSS JOIN range(2) AS b CROSS JOIN cdn_logs('logs')
----
12000

-- With nothing on one side, the join need not read the other.
SELECT count(*)
FROM (SELECT id FROM cdn_logs('logs') WHERE size > 9000) AS none JOIN cdn_logs('logs') USING (id)
----
0

SELECT count(*)
FROM (SELECT id FROM cdn_logs('logs') UNION ALL SELECT 1 UNION ALL SELECT id FROM cdn_logs('logs'))
----
4001

SELECT map, max(n)
FROM (SELECT map, row_number() OVER (PARTITION BY map ORDER BY time) AS n FROM cdn_logs('logs'))
GROUP BY map
----
web,1000
video,1000
