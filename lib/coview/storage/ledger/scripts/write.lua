-- Compare and set. ARGV[3]: marks to raise, as JSON.
-- Then, for each key: the key, the value expected, and the new record (empty to delete it).
-- A listing with an unexpected value is left as it is, and such keys and values are returned.
local function listing_of(key)
  return string.sub(key, 2, (string.find(key, '\0', 1, true) or 0) - 1)
end

local unexpected, held_back, grows = {}, {}, false
for place = 4, #ARGV, 3 do
  local value = string.sub(redis.call('HGET', RECORDS, ARGV[place]) or '', HEADER_BYTES + 1)
  if value ~= ARGV[place + 1] then
    unexpected[#unexpected + 1] = ARGV[place]
    unexpected[#unexpected + 1] = value
    held_back[listing_of(ARGV[place])] = true
  end
  grows = grows or #ARGV[place + 2] > HEADER_BYTES + #ARGV[place + 1]
end

-- A full Redis refuses the first write or none, so nothing is left half done. It lets a sweep pass.
if not grows then
  write_even_if_full()
end
redis.call('HSET', STATE, 'head', head)
for name, mark in pairs(cjson.decode(ARGV[3])) do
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
return unexpected
