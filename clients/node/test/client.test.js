// Needs a real server. `pytest tests/clients/test_packages.py` starts one and runs this.

import assert from 'node:assert/strict'
import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { test } from 'node:test'
import { setTimeout as sleep } from 'node:timers/promises'

import * as agentbill from 'agentbill'
import { AgentBillClient, gate, getTask, hold, preflight, record } from 'agentbill'

import { LOSE_ANSWER, unreliable } from './network.js'

assert.ok(process.env.TEST_PROFILE, 'These tests are started from pytest.')

const newCall = () => ({ agentId: 'a', taskRef: `é/?#% ${randomUUID()}`, taskCeiling: 100, estimatedUnits: 30 })

async function figures({ taskRef }) {
  const task = await getTask(taskRef)
  return [task.usedUnits, task.reservedUnits]
}

test('a refusal throws and carries its numbers', async () => {
  const call = newCall()
  await preflight(call)
  await record({ agentId: 'a', taskRef: call.taskRef, units: 25 })
  await preflight(call)
  await assert.rejects(preflight({ ...call, estimatedUnits: 46 }), {
    name: 'TaskCeilingExceededError',
    ...{ taskRef: call.taskRef, taskCeiling: 100, settled: 25, reserved: 30, asked: 46, taskRemainingUnits: 45 },
  })
  await assert.rejects(new AgentBillClient({ ceiling: 29 }).preflight(call), { name: 'CeilingExceededError', ceiling: 29 })
  await assert.rejects(preflight({ agentId: 'a', taskRef: 'unopened' }), agentbill.TaskCeilingRequiredError)
  await assert.rejects(new AgentBillClient({ apiKey: 'agb_unknown' }).preflight(call), agentbill.AuthenticationError)
})

test('a misspelt or broken figure is an error, not a default', async () => {
  await assert.rejects(preflight({ ...newCall(), estimatedUnits: NaN }), /estimatedUnits must be/)
  await assert.rejects(preflight({ ...newCall(), estimateUnits: 5 }), /did you mean estimated_units/)
  await assert.rejects(record({ agentId: 'a', unit: 5 }), /unit is not an option/)
  assert.throws(() => new AgentBillClient({ baseURL: 'http://127.0.0.1:1' }), /baseURL is not an option/)
})

test('a lost answer is asked for again and counts once', async (t) => {
  const { network, client } = await unreliable(t)
  const call = newCall()
  network.faults.push(LOSE_ANSWER)
  const { reservationId } = await client.preflight(call)
  assert.deepEqual(await figures(call), [0, 30])
  network.faults.push(LOSE_ANSWER)
  await client.record({ agentId: 'a', taskRef: call.taskRef, units: 20, reservationId })
  assert.deepEqual(await figures(call), [20, 0])
  network.faults.push(LOSE_ANSWER)
  const lease = await client.spawn({ profileId: process.env.TEST_PROFILE, taskRef: 'spawned', maxCostMicros: 900 })
  assert.deepEqual(network.paths, ['/preflight', '/preflight', '/events', '/events', '/runs', '/runs'])
  assert.equal((await new AgentBillClient({ apiKey: lease.leaseToken }).currentRun()).ceilingUnits, 900)
  assert.equal((await client.closeRun('spawned')).closed, true)
})

test('nothing but true is an approval, and no redirect is followed', async (t) => {
  const { network, client } = await unreliable(t, { retries: 0 })
  for (const approved of ['true', 1, null, false]) {
    network.faults.push([200, { approved, reason: 'a_new_limit', limit: 7, reservation_id: 'r' }])
    await assert.rejects(client.preflight(newCall()), { name: 'RefusedError', reason: 'a_new_limit', limit: 7 })
  }
  for (const answer of [[200, null], [201, { approved: true }], [307, '', { location: `${network.url}/elsewhere` }]]) {
    network.faults.push(answer)
    await assert.rejects(client.preflight(newCall()), /Check its address/)
  }
  network.isDown = true
  await assert.rejects(client.gate(newCall(), assert.fail)(), agentbill.UnavailableError)
  assert.deepEqual(network.paths, Array(8).fill('/preflight'))
})

test('the key goes unencrypted only to this machine unless allowed', () => {
  for (const baseUrl of ['http://bill.example', 'http://127.0.0.1.example', 'http://localhost@bill.example', 'a:80']) {
    assert.throws(() => new AgentBillClient({ baseUrl }), agentbill.ConfigurationError)
  }
  for (const baseUrl of ['http://localhost:1/', 'http://[::1]:1', 'https://bill.example']) {
    assert.doesNotThrow(() => new AgentBillClient({ baseUrl }))
  }
  assert.doesNotThrow(() => new AgentBillClient({ baseUrl: 'http://bill.example', allowHttp: true }))
})

test('a gate charges the real cost, the estimate if that is unreadable, and nothing for a failure', async () => {
  const call = newCall()
  const shout = gate({ ...call, cost: (text) => text.length }, async (text) => text.toUpperCase())
  assert.equal(await shout('seven!!'), 'SEVEN!!')
  await assert.rejects(shout(null), TypeError)
  assert.deepEqual(await figures(call), [7, 0])
  assert.equal(await gate({ ...call, cost: (text) => text.usage }, () => 'result')(), 'result')
  assert.deepEqual(await figures(call), [37, 0])
  const spendThenFail = ({ charge }) => {
    charge(3)
    throw new RangeError()
  }
  await assert.rejects(hold(call, spendThenFail), RangeError)
  assert.deepEqual(await figures(call), [40, 0])
})

test('a record outlasts an outage and does not hide the result', async (t) => {
  const { network, client } = await unreliable(t, { retries: 0 })
  const call = newCall()
  const warned = once(process, 'warning')
  const work = () => {
    network.isDown = true
    return 'result'
  }
  assert.equal(await client.hold(call, work), 'result')
  assert.match((await warned)[0].message, /is delayed/)
  network.isDown = false
  while ((await figures(call))[1]) await sleep(100)
  assert.deepEqual(await figures(call), [30, 0])
})

test('a run can ask for more and wait for the answer', async (t) => {
  const { network, client } = await unreliable(t)
  const call = newCall()
  await preflight(call)
  const request = await client.requestMore(call.taskRef, { amount: 50, reason: 'One more source to read.' })
  assert.deepEqual([request.status, request.amount], ['pending', 50])
  assert.equal((await client.waitForAnswer(request, { timeoutMs: 0 })).status, 'pending')
  // An agent's key cannot answer its own request, so the second poll is answered here.
  network.faults.push(undefined, [200, { status: 'denied' }])
  assert.equal((await client.waitForAnswer(request, { intervalMs: 1 })).status, 'denied')
})
