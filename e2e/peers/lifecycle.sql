-- A pgbench script: what a control plane with tables and an outbox would write
-- for one lifecycle. Each statement is a commit, and adds two 400-byte events.

-- The spawn is dispatched.
WITH invocation AS (INSERT INTO invocations (status) VALUES ('dispatched') RETURNING id),
     outbox AS (INSERT INTO events (body) VALUES (repeat('x', 400)), (repeat('x', 400)))
SELECT id AS spawn FROM invocation \gset

-- The node confirms it.
WITH invocation AS (UPDATE invocations SET status = 'completed' WHERE id = :spawn),
     agent AS (INSERT INTO agents VALUES (:spawn, 'running'))
INSERT INTO events (body) VALUES (repeat('x', 400)), (repeat('x', 400));

-- The release is dispatched.
WITH invocation AS (INSERT INTO invocations (status) VALUES ('dispatched') RETURNING id),
     outbox AS (INSERT INTO events (body) VALUES (repeat('x', 400)), (repeat('x', 400)))
SELECT id AS release FROM invocation \gset

-- The node confirms it.
WITH invocation AS (UPDATE invocations SET status = 'completed' WHERE id = :release),
     agent AS (DELETE FROM agents WHERE id = :spawn)
INSERT INTO events (body) VALUES (repeat('x', 400)), (repeat('x', 400));
