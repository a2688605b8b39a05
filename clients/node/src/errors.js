// Everything that the client throws. Whichever it is, the call was not approved.

import { camelCased } from './names.js'

export class AgentBillError extends Error {
  constructor(message, { status = null, body = {}, ...options } = {}) {
    super(message, options)
    this.name = new.target.name
    this.status = status
    this.code = body.error ?? null
    Object.defineProperty(this, 'body', { value: body })
  }
}

export class ConfigurationError extends AgentBillError {}
export class UnavailableError extends AgentBillError {}
export class AuthenticationError extends AgentBillError {}
export class TaskCeilingRequiredError extends AgentBillError {}

export class RefusedError extends AgentBillError {
  constructor(message, options) {
    super(message, options)
    const facts = Object.entries(camelCased(this.body)).filter(([name]) => !(name in this))
    Object.assign(this, Object.fromEntries(facts))
    this.reason ??= this.code
  }
}

export class TaskCeilingExceededError extends RefusedError {}
export class CeilingExceededError extends RefusedError {}
export class BudgetExhaustedError extends RefusedError {}

const BY_CODE = new Map([
  ['task_ceiling_exceeded', TaskCeilingExceededError],
  ['ceiling_exceeded', CeilingExceededError],
  ['budget_exhausted', BudgetExhaustedError],
  ['limit_exceeded', BudgetExhaustedError],
  ['task_ceiling_required', TaskCeilingRequiredError],
])

export function refusal(body) {
  const Kind = BY_CODE.get(body.reason) ?? RefusedError
  return new Kind(body.message || `The server did not approve the call (reason: ${body.reason}).`, { status: 200, body })
}

export function failure(status, body) {
  const Kind = BY_CODE.get(body.error) ?? kindOfStatus(status)
  const isRedirect = status >= 300 && status < 400
  const what = isRedirect ? 'a redirect, which is never followed' : 'something that AgentBill does not send'
  return new Kind(body.message || `The server answered ${status} with ${what}. Check its address.`, { status, body })
}

function kindOfStatus(status) {
  if (status >= 500 || status === 408 || status === 429) return UnavailableError
  return { 401: AuthenticationError, 402: RefusedError }[status] ?? AgentBillError
}
