-- ARGV[2]: a visitor. Returns how many sessions were deleted.
local sessions, count = prefix .. 'sessions-of:' .. ARGV[2], 0
for _, session in ipairs(redis.call('ZRANGE', sessions, 0, -1)) do
  count = count + forget(session)
end
redis.call('DEL', sessions)
return count
