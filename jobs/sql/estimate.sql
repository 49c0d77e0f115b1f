-- footprint mix, where its classes are from runs: each config's estimate by time, for its record.
SELECT config, fd_estimate(profile, scale, share, operation, class, $durations) AS estimate
FROM mix_config($configs)
LEFT JOIN read_profiles($descriptors, classes => $classes) USING (class)
GROUP BY config;
