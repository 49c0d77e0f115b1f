-- footprint compute: a descriptor, an exact histogram and the traffic of each class.
SELECT *
FROM stack_distance(
  (SELECT * FROM cdn_logs($input, only_gzip => $only_gzip, settings => $log_settings) WHERE $where),
  settings => $replay_settings,
  exact => true
);
