region: east
redis: rediss://redis.east.example.com:6379/0

# This region also runs the indexer. If it is lost for long, turn these on in the other.
build: { enabled: true }
reconcile: { enabled: true }
prune: { enabled: true }
