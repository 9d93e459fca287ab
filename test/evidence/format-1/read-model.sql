

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

CREATE FUNCTION public.holdpoint_forget_positions() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO '$user', 'public'
    AS $$
      BEGIN
        IF TG_OP = 'TRUNCATE' THEN
          DELETE FROM holdpoint_positions;
        ELSE
          DELETE FROM holdpoint_positions WHERE commit_seq > 0 AND stream IN (SELECT stream FROM deleted);
        END IF;
        RETURN NULL;
      END $$;

SET default_tablespace = '';

SET default_table_access_method = heap;

CREATE TABLE public.holdpoint_actions (
    id text NOT NULL COLLATE pg_catalog."C",
    stream text NOT NULL COLLATE pg_catalog."C",
    status text NOT NULL COLLATE pg_catalog."C",
    agent text NOT NULL,
    tool text NOT NULL,
    requester text NOT NULL,
    tenant text,
    resource text,
    run_id text,
    asked_hash text NOT NULL COLLATE pg_catalog."C",
    reason text,
    approval_id text,
    audience text[],
    barred text[],
    created_at timestamp with time zone NOT NULL,
    due_at timestamp with time zone,
    expires_at timestamp with time zone,
    decided_at timestamp with time zone,
    stands_until timestamp with time zone,
    copy_batch bigint,
    ready_at timestamp with time zone,
    state text NOT NULL,
    mac text NOT NULL
);

CREATE TABLE public.holdpoint_entries (
    id text NOT NULL COLLATE pg_catalog."C",
    stream text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL,
    mac text NOT NULL
);

CREATE TABLE public.holdpoint_jobs (
    action_id text NOT NULL COLLATE pg_catalog."C",
    lane text NOT NULL COLLATE pg_catalog."C",
    stream text NOT NULL COLLATE pg_catalog."C",
    due_at timestamp with time zone NOT NULL
);

CREATE TABLE public.holdpoint_migrations (
    id integer NOT NULL,
    "timestamp" bigint NOT NULL,
    name character varying NOT NULL
);

CREATE SEQUENCE public.holdpoint_migrations_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

ALTER SEQUENCE public.holdpoint_migrations_id_seq OWNED BY public.holdpoint_migrations.id;

CREATE TABLE public.holdpoint_positions (
    stream text NOT NULL,
    commit_seq bigint NOT NULL,
    receipt_seq bigint NOT NULL,
    hash text NOT NULL,
    mac text NOT NULL
);

CREATE VIEW public.open_approvals AS
 SELECT holdpoint_actions.id AS action_id,
    holdpoint_actions.approval_id,
    holdpoint_actions.agent,
    holdpoint_actions.tool,
    holdpoint_actions.requester,
    holdpoint_actions.tenant,
    holdpoint_actions.resource,
    holdpoint_actions.reason,
    holdpoint_actions.audience AS approvers,
    holdpoint_actions.created_at AS requested_at,
    holdpoint_actions.expires_at
   FROM public.holdpoint_actions
  WHERE ((holdpoint_actions.status = 'pending_approval'::text) AND (holdpoint_actions.expires_at > now()));

ALTER TABLE ONLY public.holdpoint_migrations ALTER COLUMN id SET DEFAULT nextval('public.holdpoint_migrations_id_seq'::regclass);

INSERT INTO public.holdpoint_actions (id, stream, status, agent, tool, requester, tenant, resource, run_id, asked_hash, reason, approval_id, audience, barred, created_at, due_at, expires_at, decided_at, stands_until, copy_batch, ready_at, state, mac) VALUES ('act_main_52e131c0419d4b8918f446e5', 'main', 'succeeded', 'bot', 'refund.issue', 'sam', NULL, NULL, NULL, 'a94caf304a269fee46d075a548ae564b7c7652ecfd3de15e74f59474949ac5b0', NULL, 'apr_main_52e131c0419d4b8918f446e5_1', '{finance}', NULL, '2027-01-02 11:16:39.655+00', NULL, NULL, '2027-01-02 11:16:39.672+00', NULL, NULL, NULL, '{"action":{"actionId":"act_main_52e131c0419d4b8918f446e5","plan":{"agent":"bot","tokenId":"1dd73498fbb5","tool":"refund.issue","user":"sam","inputHash":"a94caf304a269fee46d075a548ae564b7c7652ecfd3de15e74f59474949ac5b0","requestHash":"d4d9b1f290e61ebdd405d439","recorded":{"amount":200},"repeatKey":"key_main_93b812556f20beb7df636a68","copy":[1,0]},"status":"succeeded","createdAt":"2027-01-02T11:16:39.655Z","updatedAt":"2027-01-02T11:16:39.697Z","expiresAt":"2037-01-09T11:16:39.655Z","receipts":8,"policy":{"effect":"ask","rule":4,"policyVersion":"2f36ae04fa2e"},"approval":{"approvalId":"apr_main_52e131c0419d4b8918f446e5_1","approvers":["finance"],"quorum":1,"votes":[{"decision":"approved","approver":"dana","via":"api","reason":"1.nQ6LijGtX-juZwQvkFby-l2U1eDgbL2VpT-R-syfP4w6JGPmvl5uWrcwkk-BIww","callId":"09a7f75beccf2bb0960","at":"2027-01-02T11:16:39.672Z"}]},"grants":["e5a8c4da60bcefe9551"],"deliveries":[],"capabilityExpiresAt":"2037-01-09T11:16:39.655Z","execution":{"attempt":"987aaa2ef40f5fedf58d6300","started":true,"deadline":"2037-01-09T11:16:39.692Z"},"reference":"1.Yntbgc-DtIP4KPPFe07fzRVJ4jXFxQjsPGe91FragKBrBzz8Nr0"},"commits":[1,2,3,4]}', 'vnTzD4ZypMoYtr2spCTOB6iCg8nZJXfb7IRPRAiPGDg');
INSERT INTO public.holdpoint_actions (id, stream, status, agent, tool, requester, tenant, resource, run_id, asked_hash, reason, approval_id, audience, barred, created_at, due_at, expires_at, decided_at, stands_until, copy_batch, ready_at, state, mac) VALUES ('act_main_38e15ee5764853c72444ef79', 'main', 'denied', 'bot', 'refund.issue', 'sam', NULL, NULL, NULL, '3ac02ef0e7638ad3dceacde7acf28d22729d6634e2cfa32b8bd50a40de8ecb3d', 'Over $500', NULL, NULL, NULL, '2027-01-02 11:16:39.701+00', NULL, NULL, NULL, NULL, NULL, NULL, '{"action":{"actionId":"act_main_38e15ee5764853c72444ef79","plan":{"agent":"bot","tokenId":"1dd73498fbb5","tool":"refund.issue","user":"sam","inputHash":"3ac02ef0e7638ad3dceacde7acf28d22729d6634e2cfa32b8bd50a40de8ecb3d","requestHash":"9fc8fadb3c8eec4f337f7d87","recorded":{"amount":900}},"status":"denied","createdAt":"2027-01-02T11:16:39.701Z","updatedAt":"2027-01-02T11:16:39.701Z","expiresAt":"2037-01-09T11:16:39.701Z","receipts":2,"policy":{"effect":"deny","rule":7,"reason":"Over $500","policyVersion":"2f36ae04fa2e"},"grants":[],"deliveries":[],"ending":{"by":"policy","code":"policy_denied","reason":"Over $500"}},"commits":[5]}', 'wWAc2mTkIay4TWDhjNqvkaAR1I3cqDiJ7ejvY-kxLVY');
INSERT INTO public.holdpoint_actions (id, stream, status, agent, tool, requester, tenant, resource, run_id, asked_hash, reason, approval_id, audience, barred, created_at, due_at, expires_at, decided_at, stands_until, copy_batch, ready_at, state, mac) VALUES ('act_main_391d78aaa233e1daefe48934', 'main', 'denied', 'bot', 'refund.issue', 'sam', NULL, NULL, NULL, '89e761a7b5e1e83360e6525538a0f97dc9d2063fa1f86d95a74f818f672332f0', NULL, 'apr_main_391d78aaa233e1daefe48934_1', '{finance}', NULL, '2027-01-02 11:16:39.708+00', NULL, NULL, '2027-01-02 11:16:39.711+00', NULL, NULL, NULL, '{"action":{"actionId":"act_main_391d78aaa233e1daefe48934","plan":{"agent":"bot","tokenId":"1dd73498fbb5","tool":"refund.issue","user":"sam","inputHash":"89e761a7b5e1e83360e6525538a0f97dc9d2063fa1f86d95a74f818f672332f0","requestHash":"f9765f1488d5bd36e5ded4c7","recorded":{"amount":300},"repeatKey":"key_main_209f0959047bb849309da37a","copy":[2,0]},"status":"denied","createdAt":"2027-01-02T11:16:39.708Z","updatedAt":"2027-01-02T11:16:39.711Z","expiresAt":"2037-01-09T11:16:39.708Z","receipts":4,"policy":{"effect":"ask","rule":4,"policyVersion":"2f36ae04fa2e"},"approval":{"approvalId":"apr_main_391d78aaa233e1daefe48934_1","approvers":["finance"],"quorum":1,"votes":[{"decision":"denied","approver":"dana","via":"api","reason":"1.eIQM4QOK2Yl4Drb3XdLsejxEIIdWzbtNJXibUVMaAW7NEfx3LWpa4aKebUo","callId":"09a7f75beccf2bb0961","at":"2027-01-02T11:16:39.711Z"}]},"grants":[],"deliveries":[],"ending":{"by":"dana","code":"approval_denied","sealedReason":"1.eIQM4QOK2Yl4Drb3XdLsejxEIIdWzbtNJXibUVMaAW7NEfx3LWpa4aKebUo"}},"commits":[6,7]}', 'FZ1xwVwnFJGn8FQ1taxm4ByYtuB7rGSW1mOxWVGX9LM');
INSERT INTO public.holdpoint_actions (id, stream, status, agent, tool, requester, tenant, resource, run_id, asked_hash, reason, approval_id, audience, barred, created_at, due_at, expires_at, decided_at, stands_until, copy_batch, ready_at, state, mac) VALUES ('act_main_beef8be8cabe0f58a05c3965', 'main', 'cancelled', 'bot', 'refund.issue', 'sam', NULL, NULL, NULL, '4fa820bf6c8902e8f4e6e24f98cda8dfe0da4ba6180ea0d41f7992ee0b5ed005', NULL, 'apr_main_beef8be8cabe0f58a05c3965_1', '{finance}', NULL, '2027-01-02 11:16:39.717+00', NULL, NULL, NULL, NULL, NULL, NULL, '{"action":{"actionId":"act_main_beef8be8cabe0f58a05c3965","plan":{"agent":"bot","tokenId":"1dd73498fbb5","tool":"refund.issue","user":"sam","inputHash":"4fa820bf6c8902e8f4e6e24f98cda8dfe0da4ba6180ea0d41f7992ee0b5ed005","requestHash":"c322cc55fecf8a274521030f","recorded":{"amount":300},"repeatKey":"key_main_90f3c4728d5a716f07510fc3","copy":[3,0]},"status":"cancelled","createdAt":"2027-01-02T11:16:39.717Z","updatedAt":"2027-01-02T11:16:39.721Z","expiresAt":"2037-01-09T11:16:39.717Z","receipts":4,"policy":{"effect":"ask","rule":4,"policyVersion":"2f36ae04fa2e"},"approval":{"approvalId":"apr_main_beef8be8cabe0f58a05c3965_1","approvers":["finance"],"quorum":1,"votes":[]},"grants":[],"deliveries":[],"ending":{"by":"bot","sealedReason":"1.CmtMtKFqpRFC3GnGy6PbZek-4RwXDLapz3Mcu7c6NSQ3CvTK"}},"commits":[8,9]}', 'TjIetCQYfOxYEJTTNaztT7AJO5Am28yLGX4A_YbDhdA');
INSERT INTO public.holdpoint_actions (id, stream, status, agent, tool, requester, tenant, resource, run_id, asked_hash, reason, approval_id, audience, barred, created_at, due_at, expires_at, decided_at, stands_until, copy_batch, ready_at, state, mac) VALUES ('act_main_e9ebc896e1514116520b6a95', 'main', 'pending_approval', 'bot', 'refund.issue', 'sam', 'acme', NULL, NULL, '793499d4dfbd54467129260cca74430f74802d4091c9f922099973f04258bed1', NULL, 'apr_main_e9ebc896e1514116520b6a95_1', '{finance}', '{requester:sam}', '2027-01-02 11:16:39.73+00', '2037-01-09 11:16:39.73+00', '2037-01-09 11:16:39.73+00', NULL, NULL, 4, NULL, '{"action":{"actionId":"act_main_e9ebc896e1514116520b6a95","plan":{"agent":"bot","tokenId":"1dd73498fbb5","tool":"refund.issue","user":"sam","tenant":"acme","inputHash":"793499d4dfbd54467129260cca74430f74802d4091c9f922099973f04258bed1","requestHash":"3bdd0d666f13dd43c692e7d6","recorded":{"amount":250},"context":"1.XwuMomr60zI5HfJNoHiuNCSKnjMHIDWNh9e5rUwg_zNpRGt08U6qXg","repeatKey":"key_main_db178b19a459fe9852222426","copy":[4,0]},"status":"pending_approval","createdAt":"2027-01-02T11:16:39.730Z","updatedAt":"2027-01-02T11:16:39.730Z","expiresAt":"2037-01-09T11:16:39.730Z","receipts":3,"policy":{"effect":"ask","rule":4,"policyVersion":"2f36ae04fa2e"},"approval":{"approvalId":"apr_main_e9ebc896e1514116520b6a95_1","approvers":["finance"],"quorum":1,"votes":[]},"grants":[],"deliveries":[]},"commits":[10]}', 'qrtFvOcoyD6fnMUTk_RQE_Lxd_9GnVmAZDPwsLDiKDw');
INSERT INTO public.holdpoint_actions (id, stream, status, agent, tool, requester, tenant, resource, run_id, asked_hash, reason, approval_id, audience, barred, created_at, due_at, expires_at, decided_at, stands_until, copy_batch, ready_at, state, mac) VALUES ('act_main_2df5ad73b53b94836242d655', 'main', 'approved', 'bot', 'refund.issue', 'sam', NULL, NULL, NULL, '9408e3a458063b8dea6493326cc60768e2e3e41f0b4c6614170327fe927f9118', NULL, 'apr_main_2df5ad73b53b94836242d655_2', '{finance}', NULL, '2027-01-02 11:16:39.735+00', '2037-01-09 11:16:39.735+00', NULL, '2027-01-02 11:16:39.75+00', NULL, 6, '2027-01-02 11:16:39.75+00', '{"action":{"actionId":"act_main_2df5ad73b53b94836242d655","plan":{"agent":"bot","tokenId":"1dd73498fbb5","tool":"refund.issue","user":"sam","inputHash":"210dbc117dab19deff248190b2ec44735b2c917ee8ec947e59d2393de6b7fb3b","requestHash":"f8a0deeaae40fa6544b6ad07","recorded":{"amount":350},"repeatKey":"key_main_32c1a2af2741816c2e922287","copy":[6,0]},"status":"approved","createdAt":"2027-01-02T11:16:39.735Z","updatedAt":"2027-01-02T11:16:39.750Z","expiresAt":"2037-01-09T11:16:39.735Z","receipts":7,"policy":{"effect":"ask","rule":4,"policyVersion":"2f36ae04fa2e"},"approval":{"approvalId":"apr_main_2df5ad73b53b94836242d655_2","approvers":["finance"],"quorum":1,"votes":[{"decision":"approved","approver":"dana","via":"api","callId":"09a7f75beccf2bb0962","at":"2027-01-02T11:16:39.750Z"}]},"grants":[],"deliveries":[],"edits":[{"by":"dana","at":"2027-01-02T11:16:39.750Z","callId":"09a7f75beccf2bb0962","previousHash":"9408e3a458063b8dea6493326cc60768e2e3e41f0b4c6614170327fe927f9118","inputHash":"210dbc117dab19deff248190b2ec44735b2c917ee8ec947e59d2393de6b7fb3b","changed":"1.GZAvcL1VBO4Wj3obJohdefoiXw6uXF2vnrWjhdMv5zCfXXXPwyY"}],"askedHash":"9408e3a458063b8dea6493326cc60768e2e3e41f0b4c6614170327fe927f9118"},"commits":[11,12]}', '4R15yEaDML8w5ggKhurpE9I47j6gVqkWX_haOzMsG8U');
INSERT INTO public.holdpoint_actions (id, stream, status, agent, tool, requester, tenant, resource, run_id, asked_hash, reason, approval_id, audience, barred, created_at, due_at, expires_at, decided_at, stands_until, copy_batch, ready_at, state, mac) VALUES ('act_main_d74bb317e20ef9492fc3b9d7', 'main', 'capability_issued', 'bot', 'refund.issue', 'sam', NULL, NULL, NULL, '63a326df6093feaa835109e33ec430b6a30a7665ff9088ad04651ff533c2b0ba', NULL, NULL, NULL, NULL, '2027-01-02 11:16:39.755+00', '2037-01-09 11:16:39.755+00', NULL, NULL, NULL, NULL, NULL, '{"action":{"actionId":"act_main_d74bb317e20ef9492fc3b9d7","plan":{"agent":"bot","tokenId":"1dd73498fbb5","tool":"refund.issue","user":"sam","inputHash":"63a326df6093feaa835109e33ec430b6a30a7665ff9088ad04651ff533c2b0ba","requestHash":"ff468c78827cb0095db6c26e","recorded":{"amount":20}},"status":"capability_issued","createdAt":"2027-01-02T11:16:39.755Z","updatedAt":"2027-01-02T11:16:39.755Z","expiresAt":"2037-01-09T11:16:39.755Z","receipts":3,"policy":{"effect":"allow","rule":3,"policyVersion":"2f36ae04fa2e"},"grants":["e5a8c4da60bcefe9559"],"deliveries":[],"capabilityExpiresAt":"2037-01-09T11:16:39.755Z"},"commits":[13]}', 'q-8qn87DVHUMndC3LJyM2P3Q3zI3oZhWHCDi4oMzU4k');
INSERT INTO public.holdpoint_actions (id, stream, status, agent, tool, requester, tenant, resource, run_id, asked_hash, reason, approval_id, audience, barred, created_at, due_at, expires_at, decided_at, stands_until, copy_batch, ready_at, state, mac) VALUES ('act_main_4ec471e3dc381c88022dbfbe', 'main', 'approved', 'bot', 'refund.issue', 'sam', NULL, NULL, NULL, 'a3291f7d74d48c6934f728a98ec7a4356f292ec94a65400a990f8a186c961e6d', NULL, 'apr_main_4ec471e3dc381c88022dbfbe_1', '{finance}', NULL, '2027-01-02 11:16:39.845+00', '2037-01-09 11:16:39.845+00', NULL, '2027-01-02 11:16:39.851+00', NULL, 7, '2027-01-02 11:16:39.851+00', '{"action":{"actionId":"act_main_4ec471e3dc381c88022dbfbe","plan":{"agent":"bot","tokenId":"1dd73498fbb5","tool":"refund.issue","user":"sam","inputHash":"a3291f7d74d48c6934f728a98ec7a4356f292ec94a65400a990f8a186c961e6d","requestHash":"21f44b5effacdce283575741","recorded":{"amount":100},"repeatKey":"key_main_206a60bb99de1341ff014804","copy":[7,0],"checkpoint":{"digest":"0f33751cb4ebf9d02c78666f9d2aa2b036469f226b913aeddf1b2fb9486abe3b","bytes":23,"storedBytes":189,"entries":1,"key":"48723d006c82a3074ccebd00"}},"status":"approved","createdAt":"2027-01-02T11:16:39.845Z","updatedAt":"2027-01-02T11:16:39.851Z","expiresAt":"2037-01-09T11:16:39.845Z","receipts":4,"policy":{"effect":"ask","rule":4,"policyVersion":"2f36ae04fa2e"},"approval":{"approvalId":"apr_main_4ec471e3dc381c88022dbfbe_1","approvers":["finance"],"quorum":1,"votes":[{"decision":"approved","approver":"dana","via":"api","callId":"09a7f75beccf2bb0963","at":"2027-01-02T11:16:39.851Z"}]},"grants":[],"deliveries":[]},"commits":[14,15]}', 'DVLX_zr6338rwkGB7xrwWdZmTLVyb59IbpJ4xliD8UU');
INSERT INTO public.holdpoint_actions (id, stream, status, agent, tool, requester, tenant, resource, run_id, asked_hash, reason, approval_id, audience, barred, created_at, due_at, expires_at, decided_at, stands_until, copy_batch, ready_at, state, mac) VALUES ('act_main_9616c23dbbe2b6edfdb93991', 'main', 'succeeded', 'bot', 'email.send', 'sam', NULL, NULL, NULL, '6aaffc65ba7919416bca2bd0c2a3ca626e9614409fe53e9f53882d9b2f56a2e4', NULL, NULL, NULL, NULL, '2027-01-02 11:16:39.855+00', NULL, NULL, NULL, NULL, NULL, NULL, '{"action":{"actionId":"act_main_9616c23dbbe2b6edfdb93991","plan":{"agent":"bot","tokenId":"1dd73498fbb5","tool":"email.send","user":"sam","inputHash":"6aaffc65ba7919416bca2bd0c2a3ca626e9614409fe53e9f53882d9b2f56a2e4","requestHash":"ec21d3d13c2dafb0dac12600"},"status":"succeeded","createdAt":"2027-01-02T11:16:39.855Z","updatedAt":"2027-01-02T11:16:39.868Z","expiresAt":"2037-01-09T11:16:39.855Z","receipts":7,"policy":{"effect":"allow","rule":2,"policyVersion":"2f36ae04fa2e"},"grants":["e5a8c4da60bcefe955d"],"deliveries":[],"capabilityExpiresAt":"2037-01-09T11:16:39.855Z","execution":{"attempt":"17f806c350017460e36df422","started":true,"deadline":"2037-01-09T11:16:39.860Z"},"reserved":[{"key":"key_main_f9f459d60369f1d5044aafa3","amount":"1"}]},"commits":[16,17,18]}', 'EvixQKYaw7uScRouP7BZ_mkMYX3lKIAvj_BgGE0tY2A');
INSERT INTO public.holdpoint_actions (id, stream, status, agent, tool, requester, tenant, resource, run_id, asked_hash, reason, approval_id, audience, barred, created_at, due_at, expires_at, decided_at, stands_until, copy_batch, ready_at, state, mac) VALUES ('act_main_8baec6c11f0073a2bae24241', 'main', 'approved', 'bot', 'cache.flush', 'sam', NULL, NULL, NULL, '44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a', NULL, 'apr_main_8baec6c11f0073a2bae24241_1', '{*}', NULL, '2027-01-02 11:16:39.9+00', '2037-01-09 11:16:39.9+00', NULL, '2027-01-02 11:16:39.908+00', '2036-12-30 11:16:39.908+00', 8, '2027-01-02 11:16:39.908+00', '{"action":{"actionId":"act_main_8baec6c11f0073a2bae24241","plan":{"agent":"bot","tokenId":"1dd73498fbb5","tool":"cache.flush","user":"sam","inputHash":"44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a","requestHash":"6095a5c533cc677aa61b6318","repeatKey":"key_main_a43ecbba9440fb3d2d25ff22","copy":[8,0]},"status":"approved","createdAt":"2027-01-02T11:16:39.900Z","updatedAt":"2027-01-02T11:16:39.908Z","expiresAt":"2037-01-09T11:16:39.900Z","receipts":5,"policy":{"effect":"ask","rule":6,"policyVersion":"2f36ae04fa2e"},"approval":{"approvalId":"apr_main_8baec6c11f0073a2bae24241_1","quorum":1,"standing":{"key":"key_main_8f73babe9c28af1811ee57ea","maxMs":316224000000,"maxUses":5,"upTo":[]},"votes":[{"decision":"approved","approver":"dana","via":"api","callId":"09a7f75beccf2bb0964","at":"2027-01-02T11:16:39.908Z"}]},"grants":[],"deliveries":[],"standing":{"uses":0,"by":"dana","expiresAt":"2036-12-30T11:16:39.908Z","maxUses":2,"upTo":{}}},"commits":[19,20]}', 'bUWaGHRIY9n6IvVXrMD1-ZzGjB3bb5RluBr70V_1BEc');
INSERT INTO public.holdpoint_actions (id, stream, status, agent, tool, requester, tenant, resource, run_id, asked_hash, reason, approval_id, audience, barred, created_at, due_at, expires_at, decided_at, stands_until, copy_batch, ready_at, state, mac) VALUES ('act_main_f0a1e2d3fb71a00b355bca06', 'main', 'succeeded', 'bot', 'report.build', 'sam', NULL, NULL, NULL, 'd422f892d4a65bc148ca04f1eb29c01d19a7e64aff74365bb45ad4b11190fe1a', NULL, NULL, NULL, NULL, '2027-01-02 11:16:39.919+00', NULL, NULL, NULL, NULL, NULL, NULL, '{"action":{"actionId":"act_main_f0a1e2d3fb71a00b355bca06","plan":{"agent":"bot","tokenId":"1dd73498fbb5","tool":"report.build","user":"sam","inputHash":"d422f892d4a65bc148ca04f1eb29c01d19a7e64aff74365bb45ad4b11190fe1a","requestHash":"00a6112a48684895c5263b50","hosted":true,"copy":[9,0]},"status":"succeeded","createdAt":"2027-01-02T11:16:39.919Z","updatedAt":"2027-01-02T11:16:39.945Z","expiresAt":"2037-01-09T11:16:39.919Z","receipts":6,"policy":{"effect":"allow","rule":1,"policyVersion":"2f36ae04fa2e"},"grants":["434e3b18-d7fc-42f0-8476-9afb8ce599e7"],"deliveries":[],"capabilityExpiresAt":"2037-01-09T11:16:39.919Z","execution":{"attempt":"fd56aced70b8c04104fe727b","started":true,"deadline":"2027-01-02T11:17:18.186Z"},"result":[1,0]},"commits":[21,22,23]}', 'ftWVnmhKUfkenkvQpEvb8f8iNUuK6JProamwUdRQ3DM');
INSERT INTO public.holdpoint_actions (id, stream, status, agent, tool, requester, tenant, resource, run_id, asked_hash, reason, approval_id, audience, barred, created_at, due_at, expires_at, decided_at, stands_until, copy_batch, ready_at, state, mac) VALUES ('act_releases_99afef962d4b56db720142f1', 'releases', 'pending_approval', 'deployer', 'release.deploy', 'sam', NULL, NULL, NULL, '6752cea788aba4230b054a6bef39be6d6bc8f806f28763eff8ced8b28b917fa2', NULL, 'apr_releases_99afef962d4b56db720142f1_1', '{finance}', '{requester:sam,requester:dana}', '2027-01-02 11:16:39.956+00', '2037-01-09 11:16:39.956+00', '2037-01-09 11:16:39.956+00', NULL, NULL, 1, NULL, '{"action":{"actionId":"act_releases_99afef962d4b56db720142f1","plan":{"agent":"deployer","tokenId":"7802425ae7c5","tool":"release.deploy","user":"sam","inputHash":"6752cea788aba4230b054a6bef39be6d6bc8f806f28763eff8ced8b28b917fa2","requestHash":"bcf9b934c7a6a2d0b3d63609","repeatKey":"key_releases_b0d66b70dcc0ef19b9aa54d7","copy":[1,0]},"status":"pending_approval","createdAt":"2027-01-02T11:16:39.956Z","updatedAt":"2027-01-02T11:16:39.960Z","expiresAt":"2037-01-09T11:16:39.956Z","receipts":4,"policy":{"effect":"ask","rule":5,"policyVersion":"2f36ae04fa2e"},"approval":{"approvalId":"apr_releases_99afef962d4b56db720142f1_1","approvers":["finance"],"quorum":2,"votes":[{"decision":"approved","approver":"dana","via":"api","callId":"09a7f75beccf2bb0965","at":"2027-01-02T11:16:39.960Z"}]},"grants":[],"deliveries":[]},"commits":[1,2]}', 'OGYGKDkdKdYO9jil-mDfF_4y5-QhM68Bn3No9S7Z5Uo');

INSERT INTO public.holdpoint_entries (id, stream, state, mac) VALUES ('key_main_209f0959047bb849309da37a', 'main', '{"index":{"key":"key_main_209f0959047bb849309da37a","actionId":"act_main_391d78aaa233e1daefe48934"}}', 'kepOH6BijXWgwJKIOISJ0r7ArmehD5knIPDl7ZP_JHg');
INSERT INTO public.holdpoint_entries (id, stream, state, mac) VALUES ('key_main_f9f459d60369f1d5044aafa3', 'main', '{"index":{"key":"key_main_f9f459d60369f1d5044aafa3","spending":{"total":"1000000000","parts":[["never","1000000000"]]}}}', '-4-mFfIh69Fkayvj1fhbAoPB39pXmioSjH_6VyePP-s');
INSERT INTO public.holdpoint_entries (id, stream, state, mac) VALUES ('key_main_8f73babe9c28af1811ee57ea', 'main', '{"index":{"key":"key_main_8f73babe9c28af1811ee57ea","actionId":"act_main_8baec6c11f0073a2bae24241"}}', '6mentgyUEwMbt5YPUKiuc1B-cyS37hgS14jtPpOHNrs');

INSERT INTO public.holdpoint_migrations (id, "timestamp", name) VALUES (1, 1798848000000, 'CreateReadModel1798848000000');

INSERT INTO public.holdpoint_positions (stream, commit_seq, receipt_seq, hash, mac) VALUES ('main', 23, 53, '96c52e97509e4182a49e824754a88130b8a85aa6ee9178279042b22f35f5159d', 'AGFzhvEiBFPUp3dS_-HGoSogDfIziVC27MSQkmIMrH8');
INSERT INTO public.holdpoint_positions (stream, commit_seq, receipt_seq, hash, mac) VALUES ('releases', 2, 4, '9f675b93977c3b7005a46bdd575b9032c5c022c878d498f0653153faa894fd92', 'zbFYWg2SmSvoQOGnUbx8TKSEiEM6oXixpDfqEmO6jMI');

SELECT pg_catalog.setval('public.holdpoint_migrations_id_seq', 1, true);

ALTER TABLE ONLY public.holdpoint_migrations
    ADD CONSTRAINT "PK_87c4fad23fbad1690c465aac777" PRIMARY KEY (id);

ALTER TABLE ONLY public.holdpoint_actions
    ADD CONSTRAINT holdpoint_actions_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.holdpoint_entries
    ADD CONSTRAINT holdpoint_entries_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.holdpoint_jobs
    ADD CONSTRAINT holdpoint_jobs_pkey PRIMARY KEY (action_id, lane);

ALTER TABLE ONLY public.holdpoint_positions
    ADD CONSTRAINT holdpoint_positions_pkey PRIMARY KEY (stream);

CREATE INDEX holdpoint_actions_by_audience ON public.holdpoint_actions USING gin (audience) WHERE (audience IS NOT NULL);

CREATE INDEX holdpoint_actions_by_copy ON public.holdpoint_actions USING btree (stream, copy_batch) WHERE (copy_batch IS NOT NULL);

CREATE INDEX holdpoint_actions_by_status ON public.holdpoint_actions USING btree (status, created_at, id) WHERE (status <> 'succeeded'::text);

CREATE INDEX holdpoint_actions_by_time ON public.holdpoint_actions USING btree (created_at, id);

CREATE INDEX holdpoint_actions_decided ON public.holdpoint_actions USING btree (decided_at) WHERE (decided_at IS NOT NULL);

CREATE INDEX holdpoint_actions_due ON public.holdpoint_actions USING btree (stream, due_at) WHERE (due_at IS NOT NULL);

CREATE INDEX holdpoint_actions_ready ON public.holdpoint_actions USING btree (agent, ready_at) WHERE (ready_at IS NOT NULL);

CREATE INDEX holdpoint_actions_runs ON public.holdpoint_actions USING btree (created_at, id) WHERE (tool = 'holdpoint.run'::text);

CREATE INDEX holdpoint_actions_standing ON public.holdpoint_actions USING btree (stands_until) WHERE (stands_until IS NOT NULL);

CREATE INDEX holdpoint_jobs_due ON public.holdpoint_jobs USING btree (stream, lane, due_at);

CREATE TRIGGER holdpoint_actions_deleted AFTER DELETE ON public.holdpoint_actions REFERENCING OLD TABLE AS deleted FOR EACH STATEMENT EXECUTE FUNCTION public.holdpoint_forget_positions();

CREATE TRIGGER holdpoint_actions_truncated AFTER TRUNCATE ON public.holdpoint_actions FOR EACH STATEMENT EXECUTE FUNCTION public.holdpoint_forget_positions();

CREATE TRIGGER holdpoint_entries_deleted AFTER DELETE ON public.holdpoint_entries REFERENCING OLD TABLE AS deleted FOR EACH STATEMENT EXECUTE FUNCTION public.holdpoint_forget_positions();

CREATE TRIGGER holdpoint_entries_truncated AFTER TRUNCATE ON public.holdpoint_entries FOR EACH STATEMENT EXECUTE FUNCTION public.holdpoint_forget_positions();

