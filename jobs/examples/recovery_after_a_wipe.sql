-- The hit ratio and the origin's load in each ten minutes after a cache is emptied, beside those of a
-- cache that was not.
--   footprint run recovery_after_a_wipe.sql --set logs=logs --set size=8GiB --set wipe='2026-03-08 12:00:00'
CREATE VIEW kept AS
SELECT *, cached AS if_kept FROM cache_replay((SELECT * FROM cdn_logs($logs)), size => $size);

SELECT date_bin(INTERVAL '10 minutes', time, $wipe::timestamp) AS start,
       round(100 * avg(cached::int), 1) AS hit_percent,
       round(100 * avg(if_kept::int), 1) AS hit_percent_if_kept,
       round(sum(fetched_bytes) * 8 / 600e6, 1) AS origin_mbit_per_second
FROM cache_replay((SELECT * FROM kept WHERE time >= $wipe::timestamp), size => $size)
GROUP BY start
ORDER BY start;
