-- Makes the role holdpoint_reader, for the gateway: it can read the ledger's tables, present and future, and write none.
-- Run it with psql 15 or later, as the ledger's role, with the password in POSTGRES_READER_PASSWORD. It can be repeated.
\set ON_ERROR_STOP on
\getenv password POSTGRES_READER_PASSWORD

SELECT 'CREATE ROLE holdpoint_reader' WHERE to_regrole('holdpoint_reader') IS NULL \gexec
ALTER ROLE holdpoint_reader LOGIN PASSWORD :'password';
ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO holdpoint_reader;
GRANT SELECT ON ALL TABLES IN SCHEMA public TO holdpoint_reader;
