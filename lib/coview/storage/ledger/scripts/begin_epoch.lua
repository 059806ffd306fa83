-- ARGV[2]: the format. ARGV[3]: the epoch expected. ARGV[4]: the new one, which may be the same.
-- ARGV[5] and ARGV[6]: the server's run_id and promotion.
local STATE = ARGV[1] .. 'state'
if (redis.call('HGET', STATE, 'epoch') or '') == ARGV[3] then
  -- A deletion comes first, so that this works when Redis is full.
  redis.call('HDEL', STATE, 'run_id')
  redis.call('HSETNX', STATE, 'format', ARGV[2])
  redis.call('HSET', STATE, 'epoch', ARGV[4], 'run_id', ARGV[5], 'promotion', ARGV[6])
  if ARGV[4] ~= ARGV[3] then
    redis.call('HDEL', STATE, 'fresh_at')
    redis.call('DEL', ARGV[1] .. 'fresh')
  end
end
