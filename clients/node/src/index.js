import { AgentBillClient } from './client.js'
import { gated } from './holds.js'

export { AgentBillClient }
export {
  AgentBillError,
  AuthenticationError,
  BudgetExhaustedError,
  CeilingExceededError,
  ConfigurationError,
  RefusedError,
  TaskCeilingExceededError,
  TaskCeilingRequiredError,
  UnavailableError,
} from './errors.js'

// These read the environment when they are called, so a .env file may be loaded after the import.
const fromEnvironment = () => new AgentBillClient()

export const preflight = async (estimate) => fromEnvironment().preflight(estimate)
export const record = async (usage) => fromEnvironment().record(usage)
export const hold = async (estimate, work) => fromEnvironment().hold(estimate, work)
export const gate = (options, work) => gated(fromEnvironment, options, work)
export const getTask = async (taskRef) => fromEnvironment().getTask(taskRef)
export const spawn = async (options) => fromEnvironment().spawn(options)
export const currentRun = async () => fromEnvironment().currentRun()
export const closeRun = async (taskRef) => fromEnvironment().closeRun(taskRef)
export const requestMore = async (taskRef, options) => fromEnvironment().requestMore(taskRef, options)
export const waitForAnswer = async (request, options) => fromEnvironment().waitForAnswer(request, options)
