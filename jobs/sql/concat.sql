-- footprint concat: for each config, a machine for each of its classes.
COPY (
  SELECT config AS class,
         fd_thin(fd_concat(descriptor, scale, label, $cmax, $minghost), $thin) AS descriptor
  FROM concat_config($configs)
  LEFT JOIN read_stdtime($descriptors, classes => $classes) USING (class)
  GROUP BY config
) TO $output STORED AS STDTIME;
