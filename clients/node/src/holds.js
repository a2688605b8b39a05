// One hold, from its preflight to its record.

import { setTimeout as sleep } from 'node:timers/promises'

import { UnavailableError } from './errors.js'

const MAX_UNITS = 2 ** 31 - 1
const MAX_DOLLARS = 1_000_000
const RESEND_MS = 1000

const warn = (message) => process.emitWarning(message, 'AgentBillWarning')

export async function withHold(client, estimate, work) {
  const approval = await client.preflight(estimate)
  const isDollars = approval.taskUnit === 'usd'
  let usage = null
  const charge = (cost = {}) => {
    // The money is spent, so a figure that cannot be used must not turn into a release.
    usage = { usageMissing: true }
    usage = checkedUsage(typeof cost === 'object' ? cost : { units: cost }, isDollars)
  }
  let hasFinished = false
  try {
    const result = await work({ approval, charge })
    hasFinished = true
    return result
  } finally {
    await deliver(client, {
      agentId: estimate.agentId,
      customerId: estimate.customerId,
      taskRef: approval.taskRef,
      reservationId: approval.reservationId,
      idempotencyKey: approval.reservationId,
      success: hasFinished || usage !== null,
      ...usage,
      units: usage?.units ?? (isDollars ? 0 : (approval.estimatedUnits ?? 1)),
    })
  }
}

export function gated(client, { cost, ...estimate }, work) {
  if (work[Symbol.toStringTag]?.endsWith('GeneratorFunction')) {
    throw new TypeError('gate cannot tell when a generator has finished spending. Consume it inside hold().')
  }
  return async function (...args) {
    return withHold(client(), estimate, async ({ charge }) => {
      const result = await work.apply(this, args)
      try {
        if (cost) charge((await cost(result)) ?? NaN)
      } catch (error) {
        warn(`The real cost of a gated call could not be read, so its estimate is charged. ${error}`)
      }
      return result
    })
  }
}

function checkedUsage({ units, costUsd, metadata, ...unknown }, isDollars) {
  if (Object.keys(unknown).length) throw new TypeError(`A cost has no ${Object.keys(unknown)}.`)
  if (costUsd !== undefined && !(isDollars && typeof costUsd === 'number' && costUsd >= 0 && costUsd <= MAX_DOLLARS)) {
    throw new TypeError(`costUsd is for a dollar run, and from 0 to ${MAX_DOLLARS}, not ${costUsd}.`)
  }
  if (units !== undefined && isDollars) {
    throw new TypeError('A dollar run takes no units: give costUsd, or metadata with the model and its tokens.')
  }
  if (units !== undefined && !(Number.isInteger(units) && units >= 0 && units <= MAX_UNITS)) {
    throw new TypeError(`units must be a whole number from 0 to ${MAX_UNITS}, not ${units}.`)
  }
  return { units, costUsd, metadata: JSON.parse(JSON.stringify({ ...metadata })) }
}

// Records that have not reached the server. They are few: while it is away, no new call is approved.
const delayed = new Map()
let isResending = false

// Never throws, so the work's own result or error always comes through.
async function deliver(client, record) {
  try {
    await client.record(record)
  } catch (error) {
    if (error instanceof UnavailableError) return delay(client, record, error)
    warn(`AgentBill answered the record of hold ${record.reservationId} with an error: ${error.message}`)
  }
  delayed.delete(record)
}

function delay(client, record, error) {
  if (delayed.has(record)) return
  warn(`The record of hold ${record.reservationId} is delayed and will be sent again. ${error.message}`)
  if (!process.listeners('exit').includes(reportLost)) process.on('exit', reportLost).once('beforeExit', resend)
  delayed.set(record, client)
  if (!isResending) keepResending()
}

// A single loop whose pauses do not keep the process alive.
async function keepResending() {
  isResending = true
  while (delayed.size) {
    await sleep(RESEND_MS, null, { ref: false })
    await resend()
  }
  isResending = false
}

function resend() {
  return Promise.all([...delayed].map(([record, client]) => deliver(client, record)))
}

function reportLost() {
  if (delayed.size) console.error(`Exiting with ${delayed.size} record(s) that never reached AgentBill.`)
}
