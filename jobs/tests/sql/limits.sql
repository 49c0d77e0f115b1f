-- A limit may leave logs unread, and the conservation check must allow just that.
SELECT count(*) FROM (SELECT * FROM cdn_logs('logs') LIMIT 7)
----
7

SELECT count(*) FROM (SELECT * FROM cdn_logs('logs') LIMIT 7 OFFSET 1995)
----
5

SELECT count(*) FROM (SELECT DISTINCT size FROM cdn_logs('logs') LIMIT 2)
----
2

SELECT count(*) FROM (
  (SELECT id FROM cdn_logs('logs') LIMIT 3)
  UNION ALL (SELECT id FROM cdn_logs('logs'))
  UNION ALL (SELECT id FROM cdn_logs('logs') LIMIT 5)
)
----
2008

SELECT count(*) FROM (
  SELECT id FROM cdn_logs('logs') UNION ALL SELECT id FROM cdn_logs('logs') LIMIT 9
)
----
9

SELECT size FROM cdn_logs('logs') ORDER BY time DESC LIMIT 2
----
4000
3000

SELECT count(*) FROM (SELECT 1) WHERE EXISTS (SELECT 1 FROM cdn_logs('logs'))
----
1

-- A class that passes a limit is whole.
SELECT requests FROM stack_distance((SELECT * FROM cdn_logs('logs')), class => id) LIMIT 3
----
4
4
4

SELECT requests FROM stack_distance((SELECT * FROM cdn_logs('logs') ORDER BY time LIMIT 600))
----
600
