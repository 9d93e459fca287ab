import { stripVTControlCharacters } from 'node:util'
import type { Run, RunStatus, RunStep, StepDefinition, StepStatus } from '#protocol'
import { actionPath, runPath } from '../web.js'
import { html, marked, type Content, type Html } from './html.js'
import { framed, type Frame } from './layout.js'
import { badge, duration, facts, notice, time } from './parts.js'

const badges: Record<RunStatus | StepStatus, Parameters<typeof badge>> = {
  queued: ['Queued', 'plain'],
  pending: ['To come', 'plain'],
  running: ['Running', 'good'],
  waiting: ['Waiting', 'warn'],
  succeeded: ['Succeeded', 'good'],
  failed: ['Failed', 'bad'],
  unknown: ['Outcome unknown', 'bad'],
  skipped: ['Not run', 'plain'],
}

/** The commands come from the pinned definition, which is the one that runners are given. */
export function runPage(frame: Frame, run: Run, outputs: string[]): Html {
  const { runId, name, status, agent, user, tenant, createdAt, steps, definition, code, by, reason } = run
  const ending = [code?.replaceAll('_', ' '), by && ` by ${by}`, reason && `: ${reason}`]
  return framed(
    frame,
    { title: name, liveUrl: runPath(runId) },
    html`<h1 class="subject">${marked(name)}</h1>
      <div id="state" data-live>
        <p class="meta">
          ${badge(...badges[status])} <code>${runId}</code>
          <span><bdi>${agent}</bdi> for <bdi>${user}</bdi>${tenant && html` in <bdi>${tenant}</bdi>`}</span>
          <span>submitted ${time(createdAt)}</span>
        </p>
        ${status === 'failed' && notice('bad', html`The run ended (${ending}).`)}
      </div>
      ${steps.map((step, index) => html`<section class="card step" id="step-${index}" data-live>${stepOf(step, definition!.steps[index]!, outputs[index])}</section>`)}`,
  )
}

function stepOf(step: RunStep, { run, env = {}, approval }: StepDefinition, output?: string): Content {
  const { name, status, startedAt, endedAt, reason, actionId, votes = [] } = step
  const took = startedAt && endedAt && duration(Date.parse(endedAt) - Date.parse(startedAt))
  const rows: [string, Content][] = [
    ['Approval of', approval && html`<code>${approval.tool}</code>`],
    ...Object.entries(env).map(([key, value]): [string, Content] => [key, html`<code>${marked(value)}</code>`]),
    ...votes.map(({ decision, approver, at }): [string, Content] => [
      decision === 'approved' ? 'Approved by' : 'Denied by',
      html`<bdi>${approver}</bdi> ${time(at)}`,
    ]),
  ]
  return [
    html`<h2><bdi>${marked(name)}</bdi> ${badge(...badges[status])} <span class="quiet">${took}</span></h2>`,
    run && html`<pre>${marked(run.trimEnd())}</pre>`,
    facts(rows),
    output && html`<pre class="output" tabindex="0">${stripVTControlCharacters(output).replace(/\r\n?/g, '\n')}</pre>`,
    reason && notice('bad', reason),
    status === 'waiting' &&
      html`<div class="buttons"><a class="button primary" href="${actionPath(actionId!)}">Review and decide</a></div>`,
  ]
}
