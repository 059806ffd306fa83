-- ARGV[3]: the prefix of a topic's keys. ARGV[4]: a consumer's progress, as JSON.
local OFFSETS, CHECKPOINTS = prefix .. ARGV[3] .. 'offsets', prefix .. ARGV[3] .. 'checkpoints'
local progress = cjson.decode(ARGV[4])
if progress.epoch ~= epoch then
  return redis.error_reply('a new epoch has begun')
end
if progress.generation ~= (redis.call('HGET', CHECKPOINTS, 'generation') or '') then
  return redis.error_reply('the topic is being read again from its start')
end

write_even_if_full()
if progress.starts_over then
  redis.call('DEL', OFFSETS, CHECKPOINTS)
  if ARGV[3] == '' then
    redis.call('DEL', FRESH)
    redis.call('HDEL', STATE, 'fresh_at')
  end
end
for hash, fields in pairs({
  [OFFSETS] = progress.offsets, [CHECKPOINTS] = progress.checkpoints, [FRESH] = progress.fresh,
}) do
  for field, value in pairs(fields) do
    redis.call('HSET', hash, field, value)
  end
end

if next(progress.fresh) then
  -- The region is as fresh as its least fresh partition.
  local least = math.huge
  for partition = 0, progress.partitions - 1 do
    least = math.min(least, tonumber(redis.call('HGET', FRESH, partition)) or 0)
  end
  if least > 0 then
    redis.call('HSET', STATE, 'fresh_at', string.format('%.6f', least))
  end
end
