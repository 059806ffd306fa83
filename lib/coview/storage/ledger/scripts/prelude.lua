-- Comes before the ledger's scripts. ARGV[1] is the region's prefix, and ARGV[2] the format.
--
--   state     hash: format, epoch, head, fresh_at, and the run_id and promotion of the epoch's server
--   records   hash: key -> first_logged, last_logged and end_day, then the value
--   stamps    sorted set: key, by its stamp
--   sorted    sorted set: key, in the order of its bytes
--   marks     hash: what deleted and trimmed events leave an export to make up for
--   fresh     hash: partition -> when end offsets that it has reached were read, in this epoch
local prefix = ARGV[1]
local STATE, RECORDS, STAMPS = prefix .. 'state', prefix .. 'records', prefix .. 'stamps'
local SORTED, MARKS, FRESH = prefix .. 'sorted', prefix .. 'marks', prefix .. 'fresh'
local HEADER, HEADER_BYTES = '<ddi4', 20

local state = redis.call('HMGET', STATE, 'format', 'epoch', 'head', 'fresh_at')
local epoch, head, fresh_at = state[2], tonumber(state[3]) or 0, state[4]
if not epoch then
  -- The client treats this as it does an unknown script: it checks the server, and tries again.
  return redis.error_reply('NOSCRIPT the ledger has no epoch')
end
if tonumber(state[1]) > tonumber(ARGV[2]) then
  return redis.error_reply('its ledger was written by a newer coview; upgrade to read it')
end

local function now()
  local time = redis.call('TIME')
  return time[1] + time[2] / 1e6
end

-- Redis refuses only a script's first write for lack of memory, and never a deletion.
local function write_even_if_full()
  redis.call('HDEL', STATE, '')
end

