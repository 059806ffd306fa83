-- KEYS: sessions. ARGV[3]: their time limit in milliseconds. Then, for each: visitor and memory.
local moment = math.floor(now() * 1000)
for place, session in ipairs(KEYS) do
  local visitor = ARGV[2 + 2 * place]
  if visitor == '' then
    visitor = redis.call('HGET', session, 'visitor') or ''
  end
  redis.call('HSET', session, 'visitor', visitor, 'memory', ARGV[3 + 2 * place])
  redis.call('PEXPIRE', session, ARGV[3])
  if visitor ~= '' then
    -- Erasure finds a visitor's sessions here.
    local sessions = prefix .. 'sessions-of:' .. visitor
    if redis.call('ZADD', sessions, moment, session) == 1 then
      redis.call('ZREMRANGEBYSCORE', sessions, '-inf', moment - ARGV[3] - 1000)
    end
    redis.call('PEXPIRE', sessions, ARGV[3])
  end
end
