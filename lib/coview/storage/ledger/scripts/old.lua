-- ARGV[3]: the last stamp seen. ARGV[4]: how many to read. ARGV[5]: a time.
-- Returns the last stamp read, then the keys that have an entry logged before that time.
local stamped = redis.call('ZRANGEBYSCORE', STAMPS, '(' .. ARGV[3], '+inf', 'WITHSCORES', 'LIMIT', 0, ARGV[4])
local reply = {stamped[#stamped]}
for place = 1, #stamped, 2 do
  if struct.unpack(HEADER, redis.call('HGET', RECORDS, stamped[place])) < tonumber(ARGV[5]) then
    reply[#reply + 1] = stamped[place]
  end
end
return reply
