-- ARGV[3]: a consumer. ARGV[4]: for how many seconds it counts as alive, or 0 if it is leaving.
local memory = redis.call('INFO', 'memory')
if after(memory, 'maxmemory_policy:', 7) == 'allkeys' and after(memory, '\nmaxmemory:', 1) ~= '0' then
  return redis.error_reply('it may evict the ledger; set its maxmemory-policy to noeviction')
end
local MEMBERS, moment = prefix .. 'members', now()
redis.call('ZADD', MEMBERS, string.format('%.6f', moment + ARGV[4]), ARGV[3])
redis.call('ZREMRANGEBYSCORE', MEMBERS, '-inf', string.format('%.6f', moment))
return {
  epoch,
  string.format('%.6f', moment),
  redis.call('ZRANGE', MEMBERS, 0, -1),
  redis.call('HGETALL', prefix .. 'offsets'),
}
