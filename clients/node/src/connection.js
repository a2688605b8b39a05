// Where the server is, and one request to it with its retries. Node's fetch keeps the connections open.

import { isIPv4 } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'

import { ConfigurationError, UnavailableError, failure } from './errors.js'
import { snakeCased } from './names.js'

const LOCAL_SERVER = 'http://127.0.0.1:8000'
const FIRST_PAUSE_MS = 250
const LONGEST_PAUSE_MS = 4000

export class Connection {
  #headers

  constructor({ apiKey, baseUrl, allowHttp = false, timeoutMs = 10_000, retries = 3 }) {
    this.#headers = { authorization: `Bearer ${checkedKey(apiKey)}`, 'content-type': 'application/json' }
    this.baseUrl = checkedUrl(baseUrl, allowHttp)
    this.timeoutMs = timeoutMs
    this.retries = retries
  }

  // Every try sends the same bytes, and so the same idempotency key.
  async exchange(method, path, fields = {}) {
    const body = method === 'GET' ? undefined : JSON.stringify(snakeCased(fields))
    for (let attempt = 0; ; attempt++) {
      try {
        return await this.#send(method, path, body)
      } catch (error) {
        if (!(error instanceof UnavailableError && attempt < this.retries)) throw error
      }
      await sleep(Math.min(FIRST_PAUSE_MS * 2 ** attempt, LONGEST_PAUSE_MS) * (0.5 + Math.random() / 2))
    }
  }

  async #send(method, path, body) {
    let response, text
    try {
      const signal = AbortSignal.timeout(this.timeoutMs)
      response = await fetch(this.baseUrl + path, { method, body, signal, headers: this.#headers, redirect: 'manual' })
      text = await response.text()
    } catch (cause) {
      const why = cause.cause?.message || cause.message
      throw new UnavailableError(`AgentBill at ${this.baseUrl} did not answer: ${why}`, { cause })
    }
    const answer = parseObject(text)
    if (response.status !== 200 || !answer) throw failure(response.status, answer ?? {})
    return answer
  }
}

function parseObject(text) {
  try {
    const value = JSON.parse(text)
    return typeof value === 'object' && !Array.isArray(value) ? value : null
  } catch {
    return null
  }
}

function checkedKey(given) {
  const key = (given ?? process.env.AGENTBILL_API_KEY ?? '').trim()
  if (!key) {
    throw new ConfigurationError('There is no API key. Make one in the dashboard and put it in AGENTBILL_API_KEY.')
  }
  if (!/^[!-~]+$/.test(key)) {
    throw new ConfigurationError('The API key has a space or an unusual character in it. Copy it again.')
  }
  return key
}

function checkedUrl(given, allowHttp) {
  const url = parseUrl(given || process.env.AGENTBILL_BASE_URL || LOCAL_SERVER)
  if (!['http:', 'https:'].includes(url?.protocol) || url.username || url.password || url.search || url.hash) {
    throw new ConfigurationError(`The server's address must look like https://agentbill.example or ${LOCAL_SERVER}.`)
  }
  const host = url.hostname
  const isLoopback = host === 'localhost' || host === '[::1]' || (isIPv4(host) && host.startsWith('127.'))
  if (url.protocol === 'http:' && !isLoopback && !allowHttp && process.env.AGENTBILL_ALLOW_HTTP !== '1') {
    throw new ConfigurationError(
      `The key would travel to ${host} unencrypted. Use https, or set AGENTBILL_ALLOW_HTTP=1 on a network that you trust.`,
    )
  }
  return url.origin + url.pathname.replace(/\/+$/, '')
}

function parseUrl(text) {
  try {
    return new URL(text)
  } catch {
    return null
  }
}
