-- To the caller's own, which the prelude has found to be no lower.
redis.call('HSET', STATE, 'format', ARGV[2])
