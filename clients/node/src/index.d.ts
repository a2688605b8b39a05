// On a dollar run, every amount in units is micro-dollars.

export type Unit = 'unit' | 'token' | 'usd'

export interface ClientOptions {
  /** An API key or a lease. Default: AGENTBILL_API_KEY. */
  apiKey?: string
  /** Default: AGENTBILL_BASE_URL, else http://127.0.0.1:8000. */
  baseUrl?: string
  /** Refuses any one call whose `estimatedUnits` is above it. */
  ceiling?: number
  /** For each try. Default: 10,000. */
  timeoutMs?: number
  /** Default: 3. */
  retries?: number
  /** Permits plain HTTP to another machine. */
  allowHttp?: boolean
}

export interface Estimate {
  agentId: string
  taskRef?: string
  taskCeiling?: number
  taskCeilingUsd?: number
  unit?: Unit
  estimatedUnits?: number
  estimatedUsd?: number
  customerId?: string
  ceiling?: number
}

export interface Approval {
  approved: true
  reservationId: string
  reservationExpiresAt: string
  estimatedUnits: number | null
  remainingUnits: number | null
  taskRef?: string
  taskUnit?: 'usd'
  taskCeiling?: number
  taskRemainingUnits?: number
}

/** A number is units. A dollar run prices the model and tokens in `metadata` instead. */
export type Cost = number | { units?: number; costUsd?: number; metadata?: Record<string, unknown> }

export interface Hold {
  approval: Approval
  /** States the real cost, which is then charged even if the work goes on to throw. */
  charge(cost?: Cost): void
}

export interface Usage {
  agentId: string
  taskRef?: string
  units?: number
  /** The real cost, on a dollar run. */
  costUsd?: number
  /** `false` ends the hold and charges nothing. */
  success?: boolean
  reservationId?: string
  customerId?: string
  usageMissing?: boolean
  metadata?: Record<string, unknown>
  idempotencyKey?: string
}

export interface Recorded {
  status: 'recorded' | 'released' | 'duplicate_ignored'
  eventId?: string | null
  customerRemainingUnits?: number | null
  taskUsedUnits?: number
  taskRemainingUnits?: number
  taskExceeded?: boolean
  chargedUsd?: number
}

export interface Task {
  taskRef: string
  agentId: string
  unit: Unit
  ceilingUnits: number
  usedUnits: number
  reservedUnits: number
  unreconciledUnits: number
  remainingUnits: number
  exceeded: boolean
  closed: boolean
  stopped: boolean
  /** As the server sent it, in snake_case. */
  breakdown?: Record<string, unknown>
}

export interface SpawnOptions {
  profileId: string
  taskRef?: string
  agentId?: string
  maxCostMicros?: number
  maxInputTokens?: number
  maxOutputTokens?: number
  proxyOperations?: string[]
  ttlSeconds?: number
  idempotencyKey?: string
}

export interface Lease {
  taskRef: string
  leaseToken: string
  expiresAt: string
  profileId: string
  revisionId: string
  model: string
  apiMode: 'chat-completions' | 'responses' | 'messages'
  proxyOperations: string[]
}

export interface BudgetRequest {
  id: string
  taskRef: string
  status: 'pending' | 'approved' | 'denied'
  amount: number
  granted: number | null
  unit: Unit
  reason: string
  /** Where an operator answers it. */
  url: string
}

export class AgentBillClient {
  constructor(options?: ClientOptions)
  /** Holds the estimate, or throws. Follow it with `record`. */
  preflight(estimate: Estimate & { idempotencyKey?: string }): Promise<Approval>
  /** Charges what a call used and ends its hold. */
  record(usage: Usage): Promise<Recorded>
  /** A preflight before `work` and a record after it. If it throws, the hold is released. */
  hold<Result>(estimate: Estimate, work: (hold: Hold) => Result): Promise<Awaited<Result>>
  /** Puts each call of `work` in a hold. `cost` reads the real cost from its result. */
  gate<Args extends unknown[], Result>(
    options: Estimate & { cost?: (result: Awaited<Result>) => Cost | Promise<Cost> },
    work: (...args: Args) => Result,
  ): (...args: Args) => Promise<Awaited<Result>>
  getTask(taskRef: string): Promise<Task>
  /** Opens a dollar run on a model profile. A client that uses a lease opens a child run. */
  spawn(options: SpawnOptions): Promise<Lease>
  /** The run of the lease that this client uses as its key. Reading it keeps the lease alive. */
  currentRun(): Promise<Task>
  closeRun(taskRef: string): Promise<Task>
  /** Asks an operator to raise the run's ceiling. */
  requestMore(
    taskRef: string,
    options: { reason: string } & ({ amount: number } | { amountUsd: number }),
  ): Promise<BudgetRequest>
  /** The request once it is approved or denied, or still pending after `timeoutMs` (default: ten minutes). */
  waitForAnswer(request: BudgetRequest, options?: { timeoutMs?: number; intervalMs?: number }): Promise<BudgetRequest>
}

export const preflight: AgentBillClient['preflight']
export const record: AgentBillClient['record']
export const hold: AgentBillClient['hold']
export const gate: AgentBillClient['gate']
export const getTask: AgentBillClient['getTask']
export const spawn: AgentBillClient['spawn']
export const currentRun: AgentBillClient['currentRun']
export const closeRun: AgentBillClient['closeRun']
export const requestMore: AgentBillClient['requestMore']
export const waitForAnswer: AgentBillClient['waitForAnswer']

export class AgentBillError extends Error {
  status: number | null
  code: string | null
  /** The server's answer, as it sent it. */
  body: Record<string, unknown>
}
export class ConfigurationError extends AgentBillError {}
export class UnavailableError extends AgentBillError {}
export class AuthenticationError extends AgentBillError {}
export class TaskCeilingRequiredError extends AgentBillError {}

/** A limit said no. Amounts are in that limit's unit. */
export class RefusedError extends AgentBillError {
  reason: string | null
  refusedBy: string
  refusedById: string | null
  limit: number
  settled: number
  reserved: number
  unreconciled: number
  asked: number
  resetsAt: string | null
  runUrl: string | null
  ceiling?: number
  estimatedUnits?: number | null
  remainingUnits?: number | null
  headroomMicros?: number
  taskRef?: string
  taskCeiling?: number
  taskUsedUnits?: number
  taskRemainingUnits?: number
}
export class TaskCeilingExceededError extends RefusedError {}
export class CeilingExceededError extends RefusedError {}
export class BudgetExhaustedError extends RefusedError {}
