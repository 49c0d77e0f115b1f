-- Two runs at the same sizes, when warm.
--   footprint run this_week_against_last.sql --set this=week-12 --set last=week-11 --set sizes=1GiB,8GiB
SELECT descriptor,
       cache,
       cache_bytes,
       round(100 * last.warm_hit_ratio, 1) AS last_hit_percent,
       round(100 * this.warm_hit_ratio, 1) AS this_hit_percent,
       round(last.warm_origin_peak_bits_per_second / 1e6, 1) AS last_peak_mbit_per_second,
       round(this.warm_origin_peak_bits_per_second / 1e6, 1) AS this_peak_mbit_per_second,
       last.warm_basis AS last_basis,
       this.warm_basis AS this_basis
FROM cache_curve($this, at => $sizes) AS this
JOIN cache_curve($last, at => $sizes) AS last USING (descriptor, cache, cache_bytes)
ORDER BY descriptor, cache, cache_bytes;
