import { FakeSlack } from '../support/fake-slack.js'
import { configSource, eventually, TestGate } from '../support/gate.js'

export function slackConfig(slack, settings = {}, more = '') {
  return configSource(`{
  agents: { bot: {} },
  approvers: {
    dana: { email: 'dana@example.com', groups: ['finance'] },
    omar: { email: 'omar@example.com', slack: 'UOMAR', groups: ['finance'] },
    lee: { email: 'lee@example.com', groups: ['legal'] },
    gus: { email: 'gus@example.com', groups: ['visitors'] },
  },
  directory: ({ user }) => (user === 'u-sam' ? { email: 'sam@example.com' } : null),
  tools: { refund: { summary: ({ amount }) => 'Refund of ' + amount } },
  policy: {
    rules: [
      ask('refund', { approvers: ['finance'], reason: 'Over $50' }),
      ask('wire', { approvers: ['finance'], quorum: 2 }),
      ask('own', { approvers: ['requester'] }),
      ask('direct', { approvers: ['finance'], notify: [{ via: 'slack', to: ['finance', 'gus'] }] }),
      ask('deploy', {
        approvers: ['finance'],
        remindAfterMs: 300,
        escalate: { afterMs: 600, approvers: ['legal'], notify: [{ via: 'slack', to: '#private' }] },
      }),
    ],
  },
  channels: { slack: ${slack.source({ channel: '#approvals', ...settings })} },
  denialCooldownMs: 0,
  ${more}
}`)
}

/** A gate, a fake Slack, and the steps that the tests share. */
export class Scene {
  slack
  gate
  agent

  async start(options = {}, more = '') {
    this.slack = await FakeSlack.start(options)
    this.gate = await TestGate.start(slackConfig(this.slack, {}, more))
    this.agent = await this.gate.connect('agent', 'bot', { link: 'http', timeoutMs: 30_000 })
  }

  async dispose() {
    await this.gate?.dispose()
    await this.slack?.stop()
  }

  async plan(tool = 'refund', more = {}) {
    return (await this.agent.prepareAction({ tool, user: 'sam', input: { amount: 200 }, ...more })).actionId
  }

  async ask(tool?, more?) {
    const actionId = await this.plan(tool, more)
    return { actionId, card: await this.slack.card(actionId) }
  }

  until(actionId, check) {
    return eventually(async () => {
      const action = await this.agent.getAction(actionId)
      return check(action) && action
    })
  }

  reaches(actionId, status) {
    return this.until(actionId, (action) => action.status === status)
  }

  delivered(actionId) {
    return this.until(actionId, ({ approval }) => approval.deliveries.every((each) => each.status === 'sent'))
  }

  async statusOf(actionId) {
    return (await this.agent.getAction(actionId)).status
  }

  async voteByApi(name, actionId, vote) {
    return (await this.gate.connect('approver', name, { link: 'http' })).resolveActionApproval(actionId, vote)
  }
}
