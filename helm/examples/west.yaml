region: west
redis: rediss://redis.west.example.com:6379/0
