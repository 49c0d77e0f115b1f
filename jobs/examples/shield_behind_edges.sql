-- A cache at each site, and one shield that takes their misses.
--   footprint run shield_behind_edges.sql --set logs=logs --set edge=4GiB --set shield=32GiB
CREATE VIEW edges AS
SELECT *, cached AS at_edge
FROM cache_replay((SELECT * FROM cdn_logs($logs)), class => site, size => $edge);

-- The edges' hits become a class of their own, so that they take no room in the shield.
SELECT CASE WHEN at_edge THEN 'edge' WHEN cached THEN 'shield' ELSE 'origin' END AS served_by,
       count(*) AS requests,
       sum(bytes) AS sent
FROM cache_replay((SELECT * FROM edges WHERE at_edge IS NOT NULL), class => at_edge, size => $shield)
GROUP BY served_by
ORDER BY requests DESC;
