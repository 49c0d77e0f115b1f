-- A cache at each site, and one shield that takes what they fetch.
--   footprint run shield_behind_edges.sql --set logs=logs --set edge=4GiB --set shield=32GiB
-- A hit on an object that has grown still fetches the rest of it.
CREATE VIEW edges AS
SELECT *, cached AS at_edge, NOT cached OR fetched_bytes > 0 AS reaches_shield
FROM cache_replay((SELECT * FROM cdn_logs($logs)), class => site, size => $edge);

-- The other requests become a class of their own, so that they take no room in the shield.
SELECT CASE WHEN at_edge THEN 'edge' WHEN cached THEN 'shield' ELSE 'origin' END AS served_by,
       count(*) AS requests,
       sum(bytes) AS sent,
       sum(CASE WHEN reaches_shield THEN fetched_bytes ELSE 0 END) AS origin_bytes
FROM cache_replay((SELECT * FROM edges WHERE at_edge IS NOT NULL), class => reaches_shield, bytes => fetched_bytes, top_up => at_edge, size => $shield)
GROUP BY served_by
ORDER BY requests DESC;
