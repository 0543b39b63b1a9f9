-- Copies that touch pageable memory, by the call that made them. Pinned memory is faster.
SELECT c.name AS call, m.direction, count(*) AS copies, sum(m.bytes) AS bytes,
       sum(m.duration_ns) AS gpu_ns, sum(c.duration_ns) AS host_ns
FROM memcpys m
LEFT JOIN api_calls c USING (process_id, correlation_id)
WHERE 'pageable' IN (m.src_kind, m.dst_kind)
GROUP BY call, m.direction
ORDER BY gpu_ns DESC;
