-- ARGV[2]: a stamp. ARGV[3]: how many listings to read.
-- Returns the listings that changed after the stamp, each with its own stamp and its counts.
local prefix, reply = ARGV[1] .. 'visitors:', {}
local changed = redis.call(
  'ZRANGEBYSCORE', prefix .. 'counted', '(' .. ARGV[2], '+inf', 'WITHSCORES', 'LIMIT', 0, ARGV[3]
)
for place = 1, #changed, 2 do
  local counts = redis.call('HGETALL', prefix .. 'counts:' .. changed[place])
  reply[#reply + 1] = {changed[place], changed[place + 1], counts}
end
return reply
