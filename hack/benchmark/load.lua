-- Sends the requests that wrk.py prepared. Each is built as
--   head, key, middle, key, tail, payload, ending
-- where either key and the payload may be absent. All have fixed widths, so Content-Length
-- never changes and a request costs one concatenation. Without a total, replies never reach Lua.

function init(args)
  local parts = {}
  for line in io.lines(args[1]) do
    parts[#parts + 1] = line:gsub("..", function(hex) return string.char(tonumber(hex, 16)) end)
  end
  local head, middle, tail, ending = unpack(parts)
  local keys, key_in_path, key_in_body = tonumber(args[2]), args[3] == "1", args[4] == "1"
  local size = tonumber(args[5])
  local noise = assert(io.open(args[6], "rb")):read("*a")
  local offsets = #noise - size
  local count, offset = 0, 0

  -- With a total, the run ends at the last successful create. Spare connections ask for nothing.
  local total, created = tonumber(args[7]), 0
  if total > 0 then
    response = function(status)
      if status >= 400 then os.exit(3) end
      if status == 201 then created = created + 1 end
      if created == total then os.exit(0) end
    end
  end

  request = function()
    count = count + 1
    -- wrk builds one request that it does not send.
    if total > 0 and count > total + 1 then return "GET /livez HTTP/1.1\r\nHost: idle\r\n\r\n" end
    -- A step that is prime and longer than a payload: neighbours share no bytes, and offsets repeat late.
    offset = (offset + 4099) % offsets
    local key = string.format("%09d", keys > 0 and count % keys or count)
    local payload = size > 0 and noise:sub(offset + 1, offset + size) or ""
    return head .. (key_in_path and key or "") .. middle .. (key_in_body and key or "") .. tail .. payload .. ending
  end
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format(
    '\n{"requests": %d, "microseconds": %d, "p99": %d, "refused": %d, "broken": %d}\n',
    summary.requests, summary.duration, latency:percentile(99), errors.status,
    errors.connect + errors.read + errors.write + errors.timeout))
end
