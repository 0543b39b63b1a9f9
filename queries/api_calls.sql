-- Every runtime and driver call, in the form of kernels.sql. The detail is its result.
SELECT gather(start_ns, duration_ns, thread_id, correlation_id, name_id, coalesce(result, -1))
FROM raw_api_calls WHERE rowid BETWEEN ?1 AND ?2;
