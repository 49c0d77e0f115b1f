-- footprint calibrate: how each of the caches in $counting agrees with the log's own hits and misses.
-- It runs once for each round of the fit.
SELECT class, agreements
FROM stack_distance((SELECT $columns FROM cdn_logs($logs) WHERE $where), $counting, ties => $ties);
