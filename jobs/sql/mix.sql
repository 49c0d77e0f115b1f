-- footprint mix: for each config, its classes in one cache.
COPY (
  SELECT config AS class,
         fd_thin(fd_mix(descriptor, scale, share, operation, label, $durations), $thin) AS descriptor
  FROM mix_config($configs)
  LEFT JOIN read_stdtime($descriptors, classes => $classes) USING (class)
  GROUP BY config
) TO $output STORED AS STDTIME;
