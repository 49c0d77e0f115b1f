-- The ten customers whose objects take the most room.
--   footprint run top_customers.sql --set logs=logs
SELECT class AS cpcode, distinct_bytes, distinct_objects, requests
FROM stack_distance((SELECT * FROM cdn_logs($logs, split_by => 'cpcode')))
ORDER BY distinct_bytes DESC, cpcode
LIMIT 10;
