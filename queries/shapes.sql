-- What the reports need of each launch shape.
SELECT id, name_id, occupancy FROM raw_shapes ORDER BY id;
