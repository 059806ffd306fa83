// node similar.mjs ANCHOR_ID NEAR_HOST:PORT [FAR_HOST:PORT], with COVIEW_TOKEN if one is needed.
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import grpc from "@grpc/grpc-js";
import protoLoader from "@grpc/proto-loader";

const beside = (path) => fileURLToPath(new URL(path, import.meta.url));
const protos = protoLoader.loadSync("coview/v1/similar.proto", {
  includeDirs: [beside("../../../protos")],
  defaults: true,
  enums: String,
});
const { SimilarListings } = grpc.loadPackageDefinition(protos).coview.v1;
const options = {
  "grpc.service_config": readFileSync(beside("../service-config.json"), "utf8"),
  "grpc.max_reconnect_backoff_ms": 1000,
};
const { UNAVAILABLE, DEADLINE_EXCEEDED, CANCELLED, RESOURCE_EXHAUSTED } = grpc.status;
const tryElsewhere = [UNAVAILABLE, DEADLINE_EXCEEDED, CANCELLED, RESOURCE_EXHAUSTED];

const [anchorId, ...targets] = process.argv.slice(2);
const regions = targets.map((target) => ({
  client: new SimilarListings(target, grpc.credentials.createInsecure(), options),
  restsUntil: 0,
}));
const metadata = new grpc.Metadata();
if (process.env.COVIEW_TOKEN) metadata.set("authorization", `Bearer ${process.env.COVIEW_TOKEN}`);

// The first fresh answer, else a stale one. A region that fails or is stale goes last for 5 s.
async function similar(request) {
  const rests = (region) => region.restsUntil > Date.now();
  let stale, fault;
  for (const region of [...regions].sort((a, b) => rests(a) - rests(b))) {
    if (stale && rests(region)) break;
    try {
      const { client } = region;
      const strip = await promisify(client.GetSimilarListings).call(client, request, metadata);
      if (!strip.stale) return strip;
      stale ??= strip;
    } catch (error) {
      if (!tryElsewhere.includes(error.code)) throw error;
      fault ??= error;
    }
    region.restsUntil = Date.now() + 5000;
  }
  if (stale) return stale;
  throw fault;
}

console.log(JSON.stringify(await similar({ anchorId }), null, 2));
for (const { client } of regions) client.close();
