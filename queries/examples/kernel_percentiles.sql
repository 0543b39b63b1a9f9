-- Kernels with the heaviest tail: the slowest hundredth against the median.
SELECT short_name, count(*) AS launches, median(duration_ns) AS median_ns,
       percentile(duration_ns, 99) AS p99_ns,
       round(percentile(duration_ns, 99) / median(duration_ns), 2) AS tail_ratio
FROM kernels
GROUP BY name
ORDER BY tail_ratio DESC;
