-- A tour of anylake on Iceberg, Delta Lake and Hudi. It makes its own data, and can be run again.
-- Its tables are in the namespace `tour` of the warehouse.

DROP NAMESPACE IF EXISTS tour CASCADE;
CREATE NAMESPACE tour;
USE tour;

-- Two months of taxi trips, one every 26 seconds.
CREATE TEMPORARY VIEW trips AS
SELECT id AS trip_id,
       CAST(1 + id % 3 AS INT) AS VendorID,
       timestamp_seconds(unix_seconds(TIMESTAMP '2025-05-01') + id * 26) AS pickup,
       CASE id % 7 % 3 WHEN 0 THEN 'north' WHEN 1 THEN 'south' ELSE 'east' END AS zone,
       CAST(id % 200 / 20 AS DOUBLE) AS distance,
       CAST(3 + id % 120 / 2 AS DECIMAL(8, 2)) AS fare
FROM range(200000);

-- May, in each format.
CREATE TABLE ice USING iceberg PARTITIONED BY (months(pickup))
AS SELECT * FROM trips WHERE pickup < '2025-06-01';

CREATE TABLE del USING delta PARTITIONED BY (zone)
AS SELECT * FROM trips WHERE pickup < '2025-06-01';

CREATE TABLE hud USING hudi PARTITIONED BY (zone) TBLPROPERTIES (primaryKey = 'trip_id', preCombineField = 'pickup')
AS SELECT * FROM trips WHERE pickup < '2025-06-01';

SHOW TABLES;
DESCRIBE ice;

-- June, as a second version.
INSERT INTO ice SELECT * FROM trips WHERE pickup >= '2025-06-01';
INSERT INTO del SELECT * FROM trips WHERE pickup >= '2025-06-01';
INSERT INTO hud SELECT * FROM trips WHERE pickup >= '2025-06-01';

-- History and metadata tables are the same in every format.
SELECT version, timestamp, operation FROM (DESCRIBE HISTORY del);
SELECT * FROM hud.history;
SELECT snapshot_id, operation, summary['added-records'] AS added FROM ice.snapshots;
SELECT partition, record_count, file_count FROM del.partitions ORDER BY partition.zone;
CALL show_commits(table => 'hud');

-- Time travel, by version and by time, with the three formats in one query.
CREATE TEMPORARY VIEW compared AS
SELECT 'iceberg' AS format, count(*) AS trips, sum(fare) AS fares FROM ice
UNION ALL SELECT 'delta', count(*), sum(fare) FROM del
UNION ALL SELECT 'hudi', count(*), sum(fare) FROM hud;

SELECT * FROM compared ORDER BY format;
SELECT (SELECT count(*) FROM del VERSION AS OF 0) AS delta_in_may,
       (SELECT count(*) FROM ice TIMESTAMP AS OF (SELECT min(made_current_at) FROM ice.history)) AS iceberg_in_may,
       (SELECT count(*) FROM hud VERSION AS OF (SELECT min(snapshot_id) FROM hud.history)) AS hudi_in_may;

-- Statistics leave out the files that cannot hold the trip: see files_total and files_scanned.
EXPLAIN ANALYZE SELECT fare FROM ice WHERE trip_id = 123456;

-- A mistake...
INSERT OVERWRITE ice SELECT * FROM trips WHERE VendorID = 1;
DELETE FROM del WHERE distance < 5;
UPDATE hud SET fare = 0 WHERE zone = 'east';
SELECT * FROM compared ORDER BY format;

-- ...and the way back, which loses no version.
CALL rollback_to_snapshot('ice', (SELECT parent_id FROM ice.history ORDER BY made_current_at DESC LIMIT 1));
RESTORE TABLE del TO VERSION AS OF 1;
RESTORE TABLE hud TO VERSION AS OF (SELECT parent_id FROM hud.history ORDER BY made_current_at DESC LIMIT 1);
SELECT * FROM compared ORDER BY format;

-- Small files are packed into one for each partition.
INSERT INTO ice SELECT trip_id + 200000, VendorID, pickup, zone, distance, fare FROM trips WHERE trip_id < 10;
INSERT INTO del SELECT trip_id + 200000, VendorID, pickup, zone, distance, fare FROM trips WHERE trip_id < 10;
INSERT INTO hud SELECT trip_id + 200000, VendorID, pickup, zone, distance, fare FROM trips WHERE trip_id < 10;
OPTIMIZE ice;
OPTIMIZE del;
OPTIMIZE hud;
SELECT format, numFiles, sizeInBytes FROM (DESCRIBE DETAIL ice)
UNION ALL SELECT format, numFiles, sizeInBytes FROM (DESCRIBE DETAIL del)
UNION ALL SELECT format, numFiles, sizeInBytes FROM (DESCRIBE DETAIL hud);
