import type { MigrationInterface, QueryRunner } from 'typeorm'

export class CreateReadModel implements MigrationInterface {
  // TypeORM orders migrations by the time at the end of the name.
  readonly name = 'CreateReadModel1798848000000'

  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      CREATE TABLE holdpoint_positions (
        stream text PRIMARY KEY,
        commit_seq bigint NOT NULL,
        receipt_seq bigint NOT NULL,
        hash text NOT NULL,
        mac text NOT NULL
      );

      CREATE TABLE holdpoint_actions (
        id text COLLATE "C" PRIMARY KEY,
        stream text COLLATE "C" NOT NULL,
        status text COLLATE "C" NOT NULL,
        agent text NOT NULL,
        tool text NOT NULL,
        requester text NOT NULL,
        tenant text,
        resource text,
        run_id text,
        asked_hash text COLLATE "C" NOT NULL,
        reason text,
        approval_id text,
        audience text[],
        barred text[],
        created_at timestamptz NOT NULL,
        due_at timestamptz,
        expires_at timestamptz,
        decided_at timestamptz,
        stands_until timestamptz,
        copy_batch bigint,
        ready_at timestamptz,
        state text NOT NULL,
        mac text NOT NULL
      );

      CREATE TABLE holdpoint_entries (
        id text COLLATE "C" PRIMARY KEY,
        stream text COLLATE "C" NOT NULL,
        state text NOT NULL,
        mac text NOT NULL
      );

      CREATE TABLE holdpoint_jobs (
        action_id text COLLATE "C",
        lane text COLLATE "C",
        stream text COLLATE "C" NOT NULL,
        due_at timestamptz NOT NULL,
        PRIMARY KEY (action_id, lane)
      );
      CREATE INDEX holdpoint_jobs_due ON holdpoint_jobs (stream, lane, due_at);

      -- Most actions have succeeded by the time they are written, so those are in as few indexes as can be.
      CREATE INDEX holdpoint_actions_by_time ON holdpoint_actions (created_at, id);
      CREATE INDEX holdpoint_actions_by_status ON holdpoint_actions (status, created_at, id) WHERE status <> 'succeeded';
      CREATE INDEX holdpoint_actions_due ON holdpoint_actions (stream, due_at) WHERE due_at IS NOT NULL;
      CREATE INDEX holdpoint_actions_standing ON holdpoint_actions (stands_until) WHERE stands_until IS NOT NULL;
      CREATE INDEX holdpoint_actions_ready ON holdpoint_actions (agent, ready_at) WHERE ready_at IS NOT NULL;
      CREATE INDEX holdpoint_actions_by_audience ON holdpoint_actions USING gin (audience) WHERE audience IS NOT NULL;
      CREATE INDEX holdpoint_actions_runs ON holdpoint_actions (created_at, id) WHERE tool = 'holdpoint.run';
      CREATE INDEX holdpoint_actions_decided ON holdpoint_actions (decided_at) WHERE decided_at IS NOT NULL;
      CREATE INDEX holdpoint_actions_by_copy ON holdpoint_actions (stream, copy_batch) WHERE copy_batch IS NOT NULL;

      CREATE VIEW open_approvals AS
        SELECT id AS action_id, approval_id, agent, tool, requester, tenant, resource, reason,
               audience AS approvers, created_at AS requested_at, expires_at
        FROM holdpoint_actions
        WHERE status = 'pending_approval' AND expires_at > now();

      -- An action whose row is gone would look as if it had never run. So the stream's position goes with the row, and
      -- the ledger rebuilds. A position at the start of the log is the ledger's own reset, and vouches for no rows.
      CREATE OR REPLACE FUNCTION holdpoint_forget_positions() RETURNS trigger
      LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
      BEGIN
        IF TG_OP = 'TRUNCATE' THEN
          DELETE FROM holdpoint_positions;
        ELSE
          DELETE FROM holdpoint_positions WHERE commit_seq > 0 AND stream IN (SELECT stream FROM deleted);
        END IF;
        RETURN NULL;
      END $$;
    `)
    for (const table of ['holdpoint_actions', 'holdpoint_entries']) {
      await runner.query(`
        CREATE TRIGGER ${table}_deleted AFTER DELETE ON ${table}
          REFERENCING OLD TABLE AS deleted EXECUTE FUNCTION holdpoint_forget_positions();
        CREATE TRIGGER ${table}_truncated AFTER TRUNCATE ON ${table} EXECUTE FUNCTION holdpoint_forget_positions();
      `)
    }
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query(
      'DROP VIEW open_approvals; DROP TABLE holdpoint_actions, holdpoint_entries, holdpoint_jobs, holdpoint_positions; DROP FUNCTION holdpoint_forget_positions',
    )
  }
}
