-- footprint plan: each edge's row of a run, and the cheapest design for them all.
-- The parameters are those of compute.sql, and $plan has the prices and the goal.
SELECT *
FROM cache_plan((SELECT $columns FROM cdn_logs($logs) WHERE $where), $counting, $plan, ties => $ties);
