-- Where host threads block on the GPU.
SELECT pid, tid, name, count(*) AS calls, sum(duration_ns) AS total_ns,
       max(duration_ns) AS longest_ns
FROM api_calls
WHERE name GLOB '*Synchronize*'
GROUP BY process_id, tid, name
ORDER BY total_ns DESC;
