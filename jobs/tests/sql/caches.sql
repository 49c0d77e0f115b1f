-- Every row comes back, and a cache that holds the cycle misses each object once.
SELECT cached, count(*) FROM cache_replay((SELECT * FROM cdn_logs('logs')), cache => 'fifo', size => 1250000) GROUP BY cached
----
false,500
true,1500

-- A byte less, and nothing hits. No column of the relation is read here.
SELECT count(*) FROM cache_replay((SELECT * FROM cdn_logs('logs')), size => 1249999) WHERE cached
----
0

-- Each class has a cache of its own: web takes 500 KB, and video 750 KB.
SELECT map, sum(cached::int) FROM cache_replay((SELECT * FROM cdn_logs('logs')), class => map, size => '600KB') GROUP BY map
----
video,0
web,750

-- A condition or a limit above it drops rows after the cache has seen them.
SELECT sum(cached::int) FROM cache_replay((SELECT * FROM cdn_logs('logs')), size => '600KB') WHERE map = 'web'
----
0

SELECT count(*) FROM (SELECT * FROM cache_replay((SELECT * FROM cdn_logs('logs')), size => '1GB') LIMIT 7)
----
7

-- A parent replays the misses, and its verdict replaces the edge's.
WITH edges AS (SELECT * FROM cache_replay((SELECT * FROM cdn_logs('logs')), class => map, size => '600KB'))
SELECT cached, count(*) FROM cache_replay((SELECT * FROM edges WHERE NOT cached), size => '2MB') GROUP BY cached
----
false,500
true,750

-- The parent is one cache, although its rows have their edges' classes, whichever columns are kept.
WITH edges AS (SELECT * FROM cache_replay((SELECT * FROM cdn_logs('logs', split_by => 'map')), size => 1))
SELECT count(*) FROM stack_distance((SELECT time, id, size, class FROM edges WHERE NOT cached))
----
1

WITH edges AS (SELECT * FROM cache_replay((SELECT * FROM cdn_logs('logs', split_by => 'map')), size => 1))
SELECT count(*) FROM stack_distance((SELECT * FROM edges WHERE NOT cached), class => class)
----
2

-- A miss fetches the whole object, and a hit what the object has grown by.
SELECT time, cached, fetched_bytes
FROM cache_replay((SELECT column1 AS time, 1 AS id, column2 AS size, 1 AS bytes, true AS size_may_grow FROM (VALUES (1, 10), (2, 10), (3, 25))), size => 100)
----
1,false,10
2,true,0
3,true,15

-- Columns of any name. A row with no size is no request, and of equal requests the lesser row is first.
SELECT "Note", cached
FROM cache_replay((SELECT * FROM (VALUES (1, 'a', 9, 'y'), (1, 'a', 9, 'x'), (2, 'a', 0, 'z')) AS t (second, url, length, "Note")),
                  time => second, id => url, object_size => length, size => 10)
----
x,false
y,true
z,

-- A stale object is not cached, and is fresh from then on.
SELECT time, cached
FROM cache_replay((SELECT column1 AS time, 1 AS id, 1 AS size, 10 AS max_age FROM (VALUES (0), (10), (11), (21))), size => 1, ttl => true)
----
0,false
10,true
11,false
21,true

SELECT * FROM cache_replay((SELECT * FROM cdn_logs('logs')), size => bytes)
----
error 2: object_size

SELECT * FROM cache_replay((SELECT * FROM cdn_logs('logs')), cache => 'arc', size => 1)
----
error 2: no policy or server

SELECT * FROM cache_replay((SELECT id, time, size FROM cdn_logs('logs', sample => 2)), size => 1)
----
error 2: cache_replay: these rows are a sample

SELECT class FROM stack_distance((SELECT * FROM cdn_logs('logs')), cache => 'fifo')
----
error 2: without exact => true

SELECT descriptor, cache_bytes, hit_ratio, warm_hit_ratio FROM cache_curve('classes', at => ['512KiB', '1MiB'])
----
(fleet),1048576,0.375,0.5
(fleet),2097152,0.75,1.0
video,1048576,0.75,1.0
video,524288,0.0,0.0
web,1048576,0.75,1.0
web,524288,0.75,1.0

SELECT * FROM cache_curve('classes', cache => 'fifo')
----
error 2: has no cache fifo
