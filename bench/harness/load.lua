-- The workloads, for wrk with one thread. Left alone, wrk drops the requests in flight when its time is up. Here it
-- stops sending and waits for them, so that a ledger can be compared exactly and a slow server leaves no work behind.
local ffi = require("ffi")
ffi.cdef([[
  typedef struct { long seconds; long nanoseconds; } moment;
  int clock_gettime(int clock, moment *now);
  int kill(int pid, int signal);
  int getpid(void);
]])
local MONOTONIC, SIGINT, NEVER_MS = 1, 2, 3600000
local moment = ffi.new("moment")

local function now()
  ffi.C.clock_gettime(MONOTONIC, moment)
  return tonumber(moment.seconds) + tonumber(moment.nanoseconds) / 1e9
end

local workload, duration, most_requests, sessions, nonce, model, started
local made = 0
-- Globals, for `done` to read.
sent, answers, records, seconds = 0, 0, 0, 0

local function post(path, body)
  return wrk.format("POST", path, nil, body)
end

-- The ceiling API ------------------------------------------------------------------------------------------------

local RUNS = 10000
local open_holds = {}

local function preflight(run)
  return post("/preflight", '{"agent_id":"bench","task_ref":"run-' .. run
    .. '","task_ceiling":2000000000,"estimated_units":10}')
end

local function record_or(otherwise, run)
  local hold = table.remove(open_holds)
  if not hold then return otherwise(run) end
  return post("/events", '{"customer_id":"default","event_type":"bench","units":7,"task_ref":"' .. hold.run
    .. '","reservation_id":"' .. hold.id .. '","idempotency_key":"' .. hold.id .. '"}')
end

local function approved(body)
  return body:find('"approved": ?true')
end

local function approved_or_recorded(body)
  if body:find('"status": ?"recorded"') then
    records = records + 1
    return true
  end
  table.insert(open_holds, { id = body:match('"reservation_id": ?"(.-)"'), run = body:match('"task_ref": ?"(.-)"') })
  return approved(body)
end

-- Model calls ----------------------------------------------------------------------------------------------------

local STREAMED = '"stream":true,"stream_options":{"include_usage":true},'
local CODE = [[def total(rows):\n    \"\"\"Adds up the rows of a report.\"\"\"\n    return sum(row[\"n\"] for row in rows)\n\n]]
-- A turn is about 2 KB. A conversation grows from 112 KB to 144 KB, and then a new one takes its place.
local FIRST_TURNS, MORE_TURNS = 56, 16
local conversations = {}

local function chat(session, options, messages)
  wrk.headers["x-session-id"] = session
  return post(wrk.path, '{"model":"' .. model .. '",' .. options .. '"max_tokens":256,"messages":[' .. messages .. "]}")
end

local function short_call(options, text)
  return function()
    return chat(nonce .. "-" .. made % sessions, options, '{"role":"user","content":"' .. text .. made .. '"}')
  end
end

local function turn(session, number)
  local mark = session .. ", turn " .. number .. ": "
  return '{"role":"assistant","content":"' .. mark .. CODE:rep(4) .. '"},'
    .. '{"role":"user","content":"' .. mark .. CODE:rep(13) .. '"}'
end

local function conversation()
  local talk = conversations[made % sessions]
  if not talk or #talk > FIRST_TURNS + MORE_TURNS then
    talk = { session = nonce .. "-" .. made }
    talk[1] = '{"role":"user","content":"Review the project ' .. talk.session .. '"}'
    conversations[made % sessions] = talk
  end
  repeat talk[#talk + 1] = turn(talk.session, #talk) until #talk > FIRST_TURNS
  return chat(talk.session, STREAMED, table.concat(talk, ","))
end

local function whole_answer(body)
  return body:find("The end.", 1, true)
end

local function whole_stream(body)
  return whole_answer(body) and body:find("[DONE]", -32, true)
end

-- What to send, and whether an answer is a success.
local WORKLOADS = {
  ["preflight"] = { function() return preflight("hot") end, approved },
  ["open-runs"] = { function() return preflight(made % RUNS) end, approved },
  ["hot-run"] = { function() return record_or(preflight, "hot") end, approved_or_recorded },
  ["many-runs"] = { function() return record_or(preflight, math.random(RUNS) - 1) end, approved_or_recorded },
  ["small"] = { short_call("", "Say hello, number "), whole_answer },
  ["stream"] = { short_call(STREAMED, "Say hello, number "), whole_stream },
  ["slow-stream"] = { short_call(STREAMED, "Answer slowly, number "), whole_stream, ms_apart = 1 },
  ["agent"] = { conversation, whole_stream },
}

-- wrk's hooks ----------------------------------------------------------------------------------------------------

-- wrk pads its latencies with the requests that a stall kept back. With one connection we want the plain median.
local asked, waits = 0, {}

local function finish(problem)
  if seconds > 0 then return end
  if problem then io.stderr:write(problem, "\n") end
  seconds = now() - started
  table.sort(waits)
  plain_median = waits[math.ceil(#waits / 2)]
  wrk.thread:stop()
  ffi.C.kill(ffi.C.getpid(), SIGINT)
end

function init(arguments)
  workload = assert(WORKLOADS[arguments[1]])
  duration, most_requests, sessions = tonumber(arguments[2]), tonumber(arguments[3]), tonumber(arguments[4])
  nonce, model = arguments[5], arguments[6]
end

function delay()
  started = started or now()
  if sent - answers >= sessions then
    finish("The server closed a connection without an answer.")
  elseif now() - started < duration and (most_requests == 0 or sent < most_requests) then
    sent = sent + 1
    return sent * (workload.ms_apart or 0)
  elseif answers == sent then
    finish()
  end
  return NEVER_MS
end

function request()
  made = made + 1
  local text = workload[1]()
  asked = now()
  return text
end

function response(status, _, body)
  answers = answers + 1
  if sessions == 1 then waits[answers] = (now() - asked) * 1e6 end
  if status ~= 200 or not workload[2](body) then finish("A bad answer: " .. status .. " " .. body:sub(-600)) end
end

local only_thread

function setup(thread)
  only_thread = thread
end

function done(summary, latency)
  -- wrk sends a request again when its connection breaks, and the answers alone would hide that.
  local broken = summary.errors.read + summary.errors.write
  if broken > 0 then io.stderr:write(broken, " connections broke.\n") end
  local function counted(name) return only_thread:get(name) end
  if counted("answers") < counted("sent") then
    io.stderr:write("Only ", counted("answers"), " answers to ", counted("sent"), " requests.\n")
  end
  print(string.format(
    'FIGURES {"answers":%d,"records":%d,"seconds":%f,"median_ms":%f,"p99_ms":%f,"slowest_ms":%f}',
    counted("answers"), counted("records"), counted("seconds"),
    (counted("plain_median") or latency:percentile(50)) / 1000, latency:percentile(99) / 1000, latency.max / 1000))
end
