-- Every copy, in the form of kernels.sql.
SELECT gather(start_ns, duration_ns, stream_id, correlation_id, route_id, graph_id, bytes)
FROM raw_memcpys WHERE rowid BETWEEN ?1 AND ?2;
