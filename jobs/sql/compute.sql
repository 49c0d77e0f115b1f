-- footprint compute: a descriptor, an exact histogram and the traffic of each class.
SELECT *
FROM stack_distance(
  (SELECT * FROM cdn_logs($input, only_gzip => $only_gzip, flags => $log_settings) WHERE $where),
  flags => $replay_settings,
  exact => true
);
