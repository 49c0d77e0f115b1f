-- Each request of a sample stands for 4, wherever its row goes.
SELECT requests = 4 * (SELECT count(*) FROM cdn_logs('logs', sample => 4))
FROM stack_distance((SELECT * FROM cdn_logs('logs', sample => 4)))
----
true

CREATE VIEW part AS SELECT * FROM cdn_logs('logs', sample => 4);
SELECT requests = 4 * (SELECT count(*) FROM part) FROM stack_distance(part)
----
true

CREATE TABLE part AS SELECT * FROM cdn_logs('logs', sample => 4);
SELECT requests = 4 * (SELECT count(*) FROM part) FROM stack_distance(part)
----
true

-- The rows are not sampled; only the list that they are joined to is.
SELECT requests FROM stack_distance((
  SELECT t.* FROM cdn_logs('logs') t
  JOIN (SELECT DISTINCT map FROM cdn_logs('logs', sample => 4)) USING (map)
))
----
2000

SELECT requests FROM stack_distance((
  SELECT * FROM cdn_logs('logs') WHERE map IN (SELECT map FROM cdn_logs('logs', sample => 4))
))
----
2000

-- One stack cannot hold requests of two weights.
SELECT * FROM stack_distance((
  SELECT * FROM cdn_logs('logs') UNION ALL SELECT * FROM cdn_logs('logs', sample => 4)
))
----
error 1: error: stack_distance: the class "0" has rows that are sampled at different rates

-- Rows that have lost their weight, or taken another's, are refused.
SELECT * FROM stack_distance((SELECT time, id, size FROM cdn_logs('logs', sample => 4)))
----
error 2: select sample_weight too

SELECT * FROM stack_distance((
  SELECT * FROM (SELECT time, id, size, map FROM cdn_logs('logs')) t
  JOIN (SELECT DISTINCT map, sample_weight FROM cdn_logs('logs', sample => 4)) s USING (map)
))
----
error 2: these rows are not a sample

SELECT requests = (SELECT count(*) FROM cdn_logs('logs', sample => 4))
FROM stack_distance((SELECT time, id, size FROM cdn_logs('logs', sample => 4)), weight => 1)
----
true
