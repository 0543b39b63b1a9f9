-- Every memset, in the form of kernels.sql.
SELECT gather(start_ns, duration_ns, stream_id, correlation_id, 0, graph_id, bytes)
FROM raw_memsets WHERE rowid BETWEEN ?1 AND ?2;
