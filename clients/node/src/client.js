import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'

import { Connection } from './connection.js'
import { UnavailableError, failure, refusal } from './errors.js'
import { gated, withHold } from './holds.js'
import { camelCased } from './names.js'

export class AgentBillClient {
  #connection
  #ceiling

  constructor({ ceiling, ...options } = {}) {
    refuseUnknown(options, ['apiKey', 'baseUrl', 'allowHttp', 'timeoutMs', 'retries'])
    this.#connection = new Connection(options)
    this.#ceiling = ceiling
  }

  async preflight(estimate) {
    const fields = keyed({ ...estimate, ceiling: estimate.ceiling ?? this.#ceiling })
    const body = await this.#connection.exchange('POST', '/preflight', fields)
    if (body.approved !== true) throw refusal(body)
    return read(body, 'reservation_id')
  }

  async record({ agentId, customerId, ...rest }) {
    // The server ignores what it does not know here, so a misspelt `units` would be charged as 1.
    const known = ['taskRef', 'units', 'costUsd', 'success', 'reservationId', 'usageMissing', 'metadata']
    refuseUnknown(rest, [...known, 'idempotencyKey'])
    const fields = keyed({ ...rest, eventType: agentId, customerId: customerId || 'default' })
    return read(await this.#connection.exchange('POST', '/events', fields), 'status')
  }

  hold(estimate, work) {
    return withHold(this, estimate, work)
  }

  gate(options, work) {
    return gated(() => this, options, work)
  }

  async getTask(taskRef) {
    return read(await this.#connection.exchange('GET', `/tasks/${segment(taskRef)}`), 'task_ref')
  }

  async spawn(options) {
    return read(await this.#connection.exchange('POST', '/runs', keyed(options)), 'lease_token')
  }

  async currentRun() {
    return read(await this.#connection.exchange('GET', '/runs/current'), 'task_ref')
  }

  async closeRun(taskRef) {
    return read(await this.#connection.exchange('POST', `/runs/${segment(taskRef)}/close`), 'task_ref')
  }

  async requestMore(taskRef, options) {
    // A retry is safe without a key: a limit has at most one request waiting.
    const path = `/tasks/${segment(taskRef)}/requests`
    return read(await this.#connection.exchange('POST', path, options), 'status')
  }

  async waitForAnswer(request, { timeoutMs = 600_000, intervalMs = 2000 } = {}) {
    const deadline = performance.now() + timeoutMs
    const path = `/tasks/${segment(request.taskRef)}/requests/${segment(request.id)}`
    for (;;) {
      try {
        request = read(await this.#connection.exchange('GET', path), 'status')
      } catch (error) {
        if (!(error instanceof UnavailableError) || performance.now() >= deadline) throw error
      }
      const left = deadline - performance.now()
      if (request.status !== 'pending' || left <= 0) return request
      await sleep(Math.min(intervalMs, left))
    }
  }
}

const keyed = (fields) => ({ ...fields, idempotencyKey: fields.idempotencyKey || randomUUID() })

function read(body, expectedField) {
  if (!(expectedField in body)) throw failure(200, body)
  return camelCased(body)
}

function segment(name) {
  // fetch resolves a segment of dots away, escaped or not.
  if (!name || name === '.' || name === '..') throw new TypeError(`${JSON.stringify(name)} cannot name a run in a URL.`)
  return encodeURIComponent(name)
}

function refuseUnknown(options, known) {
  const unknown = Object.keys(options).find((name) => !known.includes(name))
  if (unknown) throw new TypeError(`${unknown} is not an option.`)
}
