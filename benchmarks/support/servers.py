"""The two servers that `load` starts: grpcio's ceiling, and coview."""

import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path

import grpc
import redis

from coview.v1.similar_pb2 import GetSimilarListingsRequest, GetSimilarListingsResponse


def serve_empty(port, redis_url=None):
    """Ten items, made once. Of 1, 2, 4 and 8 threads, this many gave the highest rate.

    Given a Redis, each call first reads one key from it, with redis-py.
    """
    slots = [{"listing_id": str(10**11 + n), "score": 0.5, "probability": 1} for n in range(10)]
    response = GetSimilarListingsResponse(listings=slots)
    store = redis_url and redis.Redis.from_url(redis_url)

    def after_redis(request, context):
        store.get(request.session_id)
        return response

    handler = grpc.unary_unary_rpc_method_handler(
        after_redis if store else lambda request, context: response,
        GetSimilarListingsRequest.FromString,
        GetSimilarListingsResponse.SerializeToString,
    )
    server = grpc.server(ThreadPoolExecutor(4))
    server.add_registered_method_handlers(
        "coview.v1.SimilarListings", {"GetSimilarListings": handler}
    )
    server.add_insecure_port(f"127.0.0.1:{port}")
    server.start()
    print("Serving gRPC", flush=True)
    server.wait_for_termination()


def serve_coview(requests_file, arguments):
    """h2load sends one body over and over, which would keep one market in the processor's cache.

    So each call's request is parsed, and then replaced by the next of a file's.
    """
    from coview.cli.main import main
    from coview.server.api.similar import SimilarListings

    bodies = cycle([bytes.fromhex(line) for line in Path(requests_file).read_text().split()])
    answer, parse = SimilarListings.GetSimilarListings, GetSimilarListingsRequest.FromString
    SimilarListings.GetSimilarListings = lambda self, _: answer(self, parse(next(bodies)))
    return main(arguments)


if __name__ == "__main__":
    first, *rest = sys.argv[1:]
    sys.exit(serve_empty(*rest) if first == "empty" else serve_coview(first, rest))
