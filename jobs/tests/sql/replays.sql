SELECT class, requests FROM stack_distance((SELECT * FROM cdn_logs('logs')), class => map)
----
web,1000
video,1000

-- A condition above the replay drops classes, never requests.
SELECT DISTINCT requests
FROM stack_distance((SELECT * FROM cdn_logs('logs')), class => id)
WHERE random() < 0.5
----
4

SELECT DISTINCT requests
FROM (SELECT * FROM stack_distance((SELECT * FROM cdn_logs('logs')), class => id))
WHERE class <> 'x' AND random() < 0.5
----
4

-- So does a condition above any other sum of ours.
SELECT DISTINCT fd_header(mixed, 'requests')
FROM (
  SELECT n, fd_mix(descriptor, 1, 1, 'add', class) AS mixed
  FROM read_stdtime('classes') CROSS JOIN generate_series(1, 60) AS t (n)
  GROUP BY n
)
WHERE random() < 0.5
----
2000

SELECT DISTINCT n FROM (SELECT id, count(*) AS n FROM cdn_logs('logs') GROUP BY id)
WHERE random() < 0.5
----
4

SELECT * FROM stack_distance(
  (SELECT * FROM cdn_logs('logs', served_and_misses => true)),
  class => map
)
----
error 1: two streams

SELECT * FROM stack_distance((SELECT 1 AS time, 1 AS id))
----
error 2: size => COLUMN

SELECT * FROM stack_distance((SELECT 1 AS time, NULL::int AS id, 1 AS size))
----
error 1: id is null

SELECT * FROM stack_distance((SELECT 1700000000000 AS time, 1 AS id, 1 AS size))
----
error 1: Unix seconds

SELECT * FROM cdn_logs('logs', split_by => 'map', reducers => 8)
----
error 2: reducers has no effect

SELECT (SELECT requests FROM read_stdtime('classes'))
----
error 1: more than one row
