-- ARGV[3]: a visitor.
local sessions, count = prefix .. 'sessions-of:' .. ARGV[3], 0
for _, session in ipairs(redis.call('ZRANGE', sessions, 0, -1)) do
  count = count + redis.call('DEL', session)
end
redis.call('DEL', sessions)
return count
