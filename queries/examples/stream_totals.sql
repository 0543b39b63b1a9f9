-- How kernel time is spread over processes, GPUs and streams.
SELECT pid, device, stream, count(*) AS kernels, sum(duration_ns) AS total_ns,
       max(end_ns) - min(start_ns) AS span_ns
FROM kernels
GROUP BY process_id, device, stream
ORDER BY total_ns DESC;
