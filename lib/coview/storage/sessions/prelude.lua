-- Comes before every script of this folder. ARGV[1] is the region's prefix.
--
--   session:ID           hash: memory, and visitor (the keys of its visitors, with spaces between)
--   sessions-of:VISITOR  sorted set: session, by when it was last stored
--   sessions:new         sorted set: the same, for all sessions that were stored only once
--   sessions:returning   sorted set: the same, for the others
--
-- A crawler's sessions never return. They are kept apart, so that they push out only each other.
local prefix = ARGV[1]
local NEW, RETURNING = prefix .. 'sessions:new', prefix .. 'sessions:returning'

local function visitors_of(session)
  return redis.call('HGET', session, 'visitor') or ''
end

local function forget(session)
  for visitor in string.gmatch(visitors_of(session), '%S+') do
    redis.call('ZREM', prefix .. 'sessions-of:' .. visitor, session)
  end
  redis.call('ZREM', NEW, session)
  redis.call('ZREM', RETURNING, session)
  return redis.call('DEL', session)
end

local function forget_oldest(queue, count)
  local sessions = count > 0 and redis.call('ZRANGE', queue, 0, count - 1) or {}
  for _, session in ipairs(sessions) do
    forget(session)
  end
  return #sessions
end
