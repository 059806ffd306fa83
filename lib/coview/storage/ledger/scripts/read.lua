-- ARGV[3]: the last stamp seen. ARGV[4]: how many to read.
-- ARGV[5..8], if given: the fields of Retired, and the last stamp that they hold for.
-- A primary that has become a replica may be behind. It gives itself away by refusing to write.
local refusal = redis.pcall('HDEL', STATE, '')
if type(refusal) == 'table' and string.find(refusal.err, 'READONLY') then
  return redis.error_reply('READONLY this is a replica')
end
local reply = {epoch, head, fresh_at and math.floor((now() - fresh_at) * 1000) or false}
if head == tonumber(ARGV[3]) then
  return reply
end

local function is_passed(key, record, stamp)
  if not ARGV[5] or tonumber(stamp) > tonumber(ARGV[8]) then
    return false
  end
  local _, last_logged, end_day = struct.unpack(HEADER, record)
  return last_logged < tonumber(ARGV[5]) and end_day <= tonumber(ARGV[7])
    and string.find(ARGV[6], string.sub(key, 1, 1), 1, true)
end

local stamped = redis.call('ZRANGEBYSCORE', STAMPS, '(' .. ARGV[3], '+inf', 'WITHSCORES', 'LIMIT', 0, ARGV[4])
local changes = {}
for place = 1, #stamped, 2 do
  local key = stamped[place]
  local record = redis.call('HGET', RECORDS, key)
  if not is_passed(key, record, stamped[place + 1]) then
    changes[#changes + 1] = key
    changes[#changes + 1] = string.sub(record, HEADER_BYTES + 1)
  end
end
reply[#reply + 1] = #stamped == 2 * ARGV[4] and tonumber(stamped[#stamped]) or head
reply[#reply + 1] = changes
reply[#reply + 1] = redis.call('HGETALL', MARKS)
return reply
