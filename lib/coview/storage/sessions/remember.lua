-- ARGV[2]: a session's lifetime in milliseconds. ARGV[3]: the most sessions. ARGV[4]: the most
-- visitors of a session. Then, for each session: its id, its visitors and its memory.
local lifetime, max_sessions, max_visitors = ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4])
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local expired = now - lifetime - 1000

local function distinct(words)
  local list, seen = {}, {}
  for word in string.gmatch(words, '%S+') do
    list[#list + 1], seen[word] = not seen[word] and word or nil, true
  end
  return list
end

for place = 5, #ARGV, 3 do
  local session = prefix .. 'session:' .. ARGV[place]
  local visitors = distinct(visitors_of(session) .. ' ' .. ARGV[place + 1])
  if #visitors <= max_visitors then
    local names, memory = table.concat(visitors, ' '), ARGV[place + 2]
    local is_new = redis.call('HSET', session, 'visitor', names, 'memory', memory) > 0
    redis.call('PEXPIRE', session, lifetime)
    redis.call('ZREM', is_new and RETURNING or NEW, session)
    redis.call('ZADD', is_new and NEW or RETURNING, now, session)
    for _, visitor in ipairs(visitors) do
      local sessions = prefix .. 'sessions-of:' .. visitor
      if redis.call('ZADD', sessions, now, session) == 1 then
        redis.call('ZREMRANGEBYSCORE', sessions, '-inf', expired)
      end
      redis.call('PEXPIRE', sessions, lifetime)
    end
  end
end

-- Each queue has half the room. Deleting outpaces storing, in steps that keep a call short.
for _, queue in ipairs({NEW, RETURNING}) do
  local excess = redis.call('ZCARD', queue) - math.ceil(max_sessions / 2)
  excess = math.max(excess, redis.call('ZCOUNT', queue, '-inf', expired))
  forget_oldest(queue, math.min(excess, #ARGV))
  redis.call('PEXPIRE', queue, lifetime)
end
