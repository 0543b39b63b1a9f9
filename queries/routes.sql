-- Each route's direction, and whether it touches pageable memory (null if that is not known).
SELECT id, direction, src_kind = 'pageable' OR dst_kind = 'pageable' FROM raw_routes ORDER BY id;
