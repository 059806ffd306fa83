-- Compare and set. ARGV[3]: marks and the consumer's progress, as JSON, or nothing.
-- Then, for each key: the key, the value expected, and the new record (empty to delete it).
-- A listing with an unexpected value is left as it is, and such keys and values are returned.
local extra = ARGV[3] ~= '' and cjson.decode(ARGV[3]) or {}
if extra.epoch and extra.epoch ~= epoch then
  return redis.error_reply('a new epoch has begun')
end

local function listing_of(key)
  return string.sub(key, 2, (string.find(key, '\0', 1, true) or 0) - 1)
end

local unexpected, held_back = {}, {}
for place = 4, #ARGV, 3 do
  local value = string.sub(redis.call('HGET', RECORDS, ARGV[place]) or '', HEADER_BYTES + 1)
  if value ~= ARGV[place + 1] then
    unexpected[#unexpected + 1] = ARGV[place]
    unexpected[#unexpected + 1] = value
    held_back[listing_of(ARGV[place])] = true
  end
end

-- Only a script's first write can be refused for lack of memory, so none is left half done.
redis.call('HSET', STATE, 'head', head)
for name, mark in pairs(extra.marks or {}) do
  if tonumber(mark) > (tonumber(redis.call('HGET', MARKS, name)) or -1) then
    redis.call('HSET', MARKS, name, mark)
    head = head + 1
  end
end
for place = 4, #ARGV, 3 do
  local key, record = ARGV[place], ARGV[place + 2]
  if #unexpected == 0 or not held_back[listing_of(key)] then
    head = head + 1
    if record == '' then
      redis.call('HDEL', RECORDS, key)
      redis.call('ZREM', STAMPS, key)
      redis.call('ZREM', SORTED, key)
    else
      redis.call('HSET', RECORDS, key, record)
      redis.call('ZADD', STAMPS, head, key)
      redis.call('ZADD', SORTED, 0, key)
    end
  end
end
redis.call('HSET', STATE, 'head', head)

if extra.epoch and #unexpected == 0 then
  for partition, offset in pairs(extra.offsets) do
    redis.call('HSET', prefix .. 'offsets', partition, offset)
  end
  for partition, moment in pairs(extra.fresh) do
    redis.call('HSET', FRESH, partition, moment)
  end
  -- The region is as fresh as its least fresh partition.
  local least = math.huge
  for partition = 0, extra.partitions - 1 do
    least = math.min(least, tonumber(redis.call('HGET', FRESH, partition)) or 0)
  end
  if least > 0 then
    redis.call('HSET', STATE, 'fresh_at', string.format('%.6f', least))
  end
end
return unexpected
