-- Logs, to a descriptor for each map, to their mix, to a curve, with no files between.
--   footprint run logs_to_curve.sql --set logs=logs --set output=stdspace.all
CREATE VIEW classes AS
SELECT * FROM stack_distance((SELECT * FROM cdn_logs($logs, split_by => 'map')));

COPY (SELECT fd_mix(descriptor) AS descriptor FROM classes) TO $output STORED AS STDSPACE;
