-- Comes before every script. ARGV[1] is the region's prefix, and ARGV[2] the ledger's format.
--
--   state     hash: format, identity, epoch, head, fresh_at
--   records   hash: key -> first_logged, last_logged and end_day, then the value
--   stamps    sorted set: key, by its stamp
--   sorted    sorted set: key, in the order of its bytes
--   marks     hash: what deleted and trimmed events leave an export to make up for
--   offsets   hash: topic:partition -> the next offset to read
--   fresh     hash: partition -> when end offsets that it has reached were read, in this epoch
--   members   sorted set: consumer, by when it stops counting as alive
local prefix = ARGV[1]
local STATE, RECORDS, STAMPS = prefix .. 'state', prefix .. 'records', prefix .. 'stamps'
local SORTED, MARKS, FRESH = prefix .. 'sorted', prefix .. 'marks', prefix .. 'fresh'
local HEADER, HEADER_BYTES = '<ddi4', 20

local function now()
  local time = redis.call('TIME')
  return time[1] + time[2] / 1e6
end

local function after(text, label, length)
  local _, stop = string.find(text, label, 1, true)
  return string.sub(text, stop + 1, stop + length)
end

-- A restart or a failover may have lost writes. Either gives Redis a new replication id.
local replication = redis.call('INFO', 'replication')
if after(replication, 'role:', 6) ~= 'master' then
  return redis.error_reply('this Redis is a replica, and may be behind its primary')
end
local identity = after(replication, 'master_replid:', 40)
local state = redis.call('HMGET', STATE, 'format', 'identity', 'epoch', 'head', 'fresh_at')
local epoch, head, fresh_at = state[3], tonumber(state[4]) or 0, state[5]
if state[1] and tonumber(state[1]) > tonumber(ARGV[2]) then
  return redis.error_reply('its ledger was written by a newer coview; upgrade to read it')
end
if state[2] ~= identity then
  -- The time tells apart two epochs of one run, as when the keys are flushed.
  local run = after(redis.call('INFO', 'server'), 'run_id:', 40)
  epoch, fresh_at = redis.sha1hex(run .. identity .. string.format('%.6f', now())), false
  redis.call('HSET', STATE, 'format', ARGV[2], 'identity', identity, 'epoch', epoch)
  redis.call('HDEL', STATE, 'fresh_at')
  redis.call('DEL', FRESH)
end
