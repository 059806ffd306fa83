-- ARGV[3]: the prefix of a topic's keys. ARGV[4]: a consumer. ARGV[5]: for how many seconds it
-- counts as alive, or 0 if it is leaving.
--
--   members      sorted set: consumer, by when it stops counting as alive
--   offsets      hash: topic:partition -> the next offset to read
--   checkpoints  hash: partition -> the rest of its checkpoint; also `log` and `generation`
local keys, moment = prefix .. ARGV[3], now()
write_even_if_full()
redis.call('ZADD', keys .. 'members', string.format('%.6f', moment + ARGV[5]), ARGV[4])
redis.call('ZREMRANGEBYSCORE', keys .. 'members', '-inf', string.format('%.6f', moment))
return {
  epoch,
  head,
  string.format('%.6f', moment),
  redis.call('ZRANGE', keys .. 'members', 0, -1),
  redis.call('HGETALL', keys .. 'offsets'),
  redis.call('HGETALL', keys .. 'checkpoints'),
  redis.call('HGETALL', keys .. 'fresh'),
}
