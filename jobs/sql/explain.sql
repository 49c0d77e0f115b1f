-- footprint explain: why the logs' own caches missed, and what each of the changes in $spec would save.
-- footprint calibrate runs it too, as far as the fit.
SELECT packed
FROM cache_explain((SELECT $columns FROM cdn_logs($logs) WHERE $where), $spec, site => $site);
