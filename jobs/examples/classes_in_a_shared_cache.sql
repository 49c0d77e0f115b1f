-- Each map's hit ratios inside the one cache that they all share.
--   footprint run classes_in_a_shared_cache.sql --set logs=logs --set cache=lru --set size=8GiB
SELECT map,
       count(*) AS requests,
       round(100 * avg(cached::int), 1) AS hit_percent,
       round(100.0 * sum(CASE WHEN cached THEN bytes ELSE 0 END) / sum(bytes), 1) AS percent_sent_from_cache
FROM cache_replay((SELECT * FROM cdn_logs($logs)), cache => $cache, size => $size)
WHERE cached IS NOT NULL
GROUP BY map
ORDER BY map;
