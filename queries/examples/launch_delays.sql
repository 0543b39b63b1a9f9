-- From the end of a launch call to its kernel's start. A short delay means that the GPU was
-- waiting for the host. Correlation ids are unique only within a process.
SELECT k.short_name, count(*) AS launches, median(c.duration_ns) AS call_ns,
       median(max(k.start_ns - c.end_ns, 0)) AS delay_ns
FROM kernels k
JOIN api_calls c USING (process_id, correlation_id)
WHERE k.graph_id IS NULL
GROUP BY k.name
ORDER BY launches DESC;
