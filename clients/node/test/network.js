// Stands between a client and the real server, and goes wrong when told to.

import { once } from 'node:events'
import { createServer } from 'node:http'
import { text } from 'node:stream/consumers'

import { AgentBillClient } from 'agentbill'

// The server gets the request and commits it, but its answer never arrives.
export const LOSE_ANSWER = 'lose the answer'

// Each request takes the next of `faults`: the above, or [status, body, headers] to answer in the server's place.
export async function unreliable(t, options) {
  const network = { faults: [], paths: [], isDown: false }
  const server = createServer(async (request, response) => {
    const body = (await text(request)) || undefined
    const fault = network.faults.shift()
    network.paths.push(request.url)
    if (Array.isArray(fault)) return response.writeHead(fault[0], fault[2]).end(JSON.stringify(fault[1]))
    if (network.isDown) return response.destroy()
    const headers = { authorization: request.headers.authorization, 'content-type': 'application/json' }
    const real = await fetch(process.env.AGENTBILL_BASE_URL + request.url, { method: request.method, headers, body })
    const answer = await real.text()
    return fault === LOSE_ANSWER ? response.destroy() : response.writeHead(real.status).end(answer)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.after(() => server.close().closeAllConnections())
  network.url = `http://127.0.0.1:${server.address().port}`
  return { network, client: new AgentBillClient({ baseUrl: network.url, ...options }) }
}
