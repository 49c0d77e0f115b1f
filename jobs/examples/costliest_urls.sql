-- The twenty objects that cost the origin most. A log with no URLs has its ids shown.
--   footprint run costliest_urls.sql --set logs=logs --set cache=lru --set size=8GiB
SELECT coalesce(nullif(concat(min(host), min(path)), ''), min(md5)) AS url,
       count(*) FILTER (WHERE NOT cached) AS misses,
       sum(fetched_bytes) AS origin_bytes
FROM cache_replay((SELECT * FROM cdn_logs($logs)), cache => $cache, size => $size)
WHERE NOT cached OR fetched_bytes > 0
GROUP BY id
ORDER BY origin_bytes DESC, url
LIMIT 20;
