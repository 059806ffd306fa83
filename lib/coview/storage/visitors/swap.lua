-- Stores visitors' states with their counts, and returns the keys that another writer changed.
--
--   visitor:KEY      string: a VisitorState
--   counts:LISTING   hash: "DAY:tenths" and "DAY:impressions"
--   counted          sorted set: listing, by the stamp of its last change
--
-- ARGV: the region's prefix, and the lifetimes of states and of counts in seconds.
-- Then for each visitor: key, state before, state after, JSON counts.
local prefix, lifetime, counted_for = ARGV[1] .. 'visitors:', ARGV[2], tonumber(ARGV[3])
local COUNTED = prefix .. 'counted'
local time = redis.call('TIME')
local expired_day = math.floor((time[1] - counted_for) / 86400)

-- Stamps are microseconds, so they still rise after Redis comes back from an older dump.
local last = tonumber(redis.call('ZRANGE', COUNTED, -1, -1, 'WITHSCORES')[2] or 0)
local stamp = math.max(last, time[1] * 1e6 + time[2])

local function count(listing, day, tenths, impressions)
  local counts = prefix .. 'counts:' .. listing
  redis.call('HINCRBY', counts, day .. ':tenths', tenths)
  redis.call('HINCRBY', counts, day .. ':impressions', impressions)
  redis.call('EXPIRE', counts, counted_for)
  if redis.call('HLEN', counts) > 4 * counted_for / 86400 then
    for _, field in ipairs(redis.call('HKEYS', counts)) do
      if tonumber(string.match(field, '%d+')) <= expired_day then
        redis.call('HDEL', counts, field)
      end
    end
  end
  stamp = stamp + 1
  redis.call('ZADD', COUNTED, string.format('%.0f', stamp), listing)
end

local lost = {}
for place = 4, #ARGV, 4 do
  local visitor = prefix .. 'visitor:' .. ARGV[place]
  if (redis.call('GET', visitor) or '') == ARGV[place + 1] then
    redis.call('SET', visitor, ARGV[place + 2], 'EX', lifetime)
    for _, change in ipairs(cjson.decode(ARGV[place + 3])) do
      if change[2] > expired_day then
        count(unpack(change))
      end
    end
  else
    lost[#lost + 1] = ARGV[place]
  end
end
redis.call('ZREMRANGEBYSCORE', COUNTED, '-inf', string.format('%.0f', stamp - counted_for * 1e6))
return lost
