-- Gives each physical GPU its `device` number.
--
-- A physical GPU is a host and a UUID. A process that does not know the UUID borrows it from
-- another on its machine (its host, or else its input file), if all of those agree on what that
-- ordinal is; failing that the ordinal stands in for it. Ordinals that map one to one onto physical
-- GPUs are kept. Otherwise GPUs are numbered by host, lowest rank and UUID, none of which depends
-- on who started first.
WITH seen AS (
    SELECT g.id, g.ordinal, g.uuid, coalesce(p.host, '') AS host, p.rank,
           coalesce(p.host, p.input, '') AS machine
    FROM raw_gpus g
    LEFT JOIN raw_processes p ON p.id = g.process_id
    WHERE g.ordinal IS NOT NULL
), agreed AS (
    SELECT machine, ordinal, min(uuid) AS uuid
    FROM seen GROUP BY machine, ordinal HAVING count(DISTINCT uuid) = 1
), identified AS (
    SELECT id, ordinal, host, rank,
           coalesce(host || '/' || coalesce(seen.uuid, agreed.uuid),
                    printf('%s/%010d', machine, ordinal)) AS physical
    FROM seen LEFT JOIN agreed USING (machine, ordinal)
), numbered AS (
    SELECT physical, row_number() OVER (ORDER BY host, min(rank), physical) - 1 AS number
    FROM identified GROUP BY physical
), mapping AS (
    SELECT count(DISTINCT ordinal) = count(*) AND count(DISTINCT physical) = count(*) AS one_to_one
    FROM (SELECT DISTINCT ordinal, physical FROM identified)
)
UPDATE raw_gpus
SET device = CASE WHEN one_to_one THEN identified.ordinal ELSE number END
FROM identified JOIN numbered USING (physical), mapping
WHERE identified.id = raw_gpus.id;
