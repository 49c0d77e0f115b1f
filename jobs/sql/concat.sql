-- footprint concat: for each config, a machine for each of its classes.
COPY (
  SELECT coalesce($suffix, config) AS class,
         fd_thin(fd_concat(descriptor, scale, label, $cmax, $minghost), $thin) AS descriptor
  FROM concat_config($config)
  LEFT JOIN read_stdtime($input, classes => $classes) USING (class)
  WHERE descriptor IS NOT NULL OR NOT $allow_missing
  GROUP BY config
) TO $output STORED AS STDTIME;
