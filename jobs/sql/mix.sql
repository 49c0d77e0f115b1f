-- footprint mix: for each config, its classes in one cache.
COPY (
  SELECT coalesce($suffix, config) AS class,
         fd_thin(fd_mix(descriptor, scale, share, operation, label, $durations), $thin) AS descriptor
  FROM mix_config($config, customers => $customers)
  LEFT JOIN read_stdtime($input, classes => $classes) USING (class)
  WHERE descriptor IS NOT NULL OR NOT $allow_missing
  GROUP BY config
) TO $output STORED AS STDTIME;
